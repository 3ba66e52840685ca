import * as fflate from "fflate";
import type { Loose } from "../native.d.ts";
import { coded } from "../report.ts";

const CODECS: Record<string, (data: Uint8Array, options: Loose) => Uint8Array> = {
  deflate: fflate.zlibSync,
  deflateRaw: fflate.deflateSync,
  gunzip: fflate.gunzipSync,
  gzip: fflate.gzipSync,
  inflate: fflate.unzlibSync,
  inflateRaw: fflate.inflateSync,
  unzip: fflate.decompressSync,
};
const zlib: Loose = {
  constants: { Z_NO_COMPRESSION: 0, Z_BEST_SPEED: 1, Z_BEST_COMPRESSION: 9, Z_DEFAULT_COMPRESSION: -1 },
};

for (const [name, codec] of Object.entries(CODECS)) {
  const now = (data: Loose, options?: Loose): Buffer => {
    try {
      return Buffer.from(codec(Buffer.from(data), { level: options?.level >= 0 ? options.level : 6, mtime: 0 }));
    } catch (error: Loose) {
      throw coded("Z_DATA_ERROR", error.message);
    }
  };
  zlib[`${name}Sync`] = now;
  zlib[name] = (data: unknown, ...rest: Loose[]): void => {
    const done = rest.pop();
    Promise.resolve()
      .then(() => now(data, rest[0]))
      .then((result) => done(null, result), done);
  };
}

export default zlib;
