import Stream from "readable-stream";

export default Stream;
