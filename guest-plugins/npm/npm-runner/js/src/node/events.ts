import EventEmitter from "events/";

export default EventEmitter;
