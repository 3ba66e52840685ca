// The polyfills that come without types.
declare module "core-js-pure/actual/*";
declare module "events/";
declare module "node-inspect-extracted";
declare module "path-browserify";
declare module "readable-stream";
declare module "string_decoder/";
