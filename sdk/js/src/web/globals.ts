// The build puts these in place of the globals of the same names. A plugin gets only those that its code names.

import { AbortController, AbortSignal } from "./abort.ts";
import { crypto } from "./crypto.ts";
import { TextDecoder, TextEncoder } from "./encoding.ts";
import { Headers, fetch } from "./fetch.ts";
import { clearInterval, clearTimeout, setInterval, setTimeout } from "./timers.ts";
import { URL, URLSearchParams } from "./url.ts";

export { AbortController, AbortSignal, Headers, TextDecoder, TextEncoder, URL, URLSearchParams };
export { clearInterval, clearTimeout, crypto, fetch, setInterval, setTimeout };
