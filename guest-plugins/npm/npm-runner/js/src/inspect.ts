// Node's own formatter of values.
export { format, inspect, stripVTControlCharacters } from "node-inspect-extracted";
