// A module may ask whether it runs in a worker. It can't start one.
import { stub } from "../builtins.ts";

export default {
  isMainThread: true,
  parentPort: null,
  threadId: 0,
  workerData: null,
  Worker: stub("worker_threads.Worker"),
};
