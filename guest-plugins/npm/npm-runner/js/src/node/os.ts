import { basename } from "node:path";
import { launch } from "../boot.ts";
import { stub } from "../builtins.ts";

const { home, platform, arch } = launch.machine;
const MISSING = ["cpus", "freemem", "loadavg", "networkInterfaces", "release", "totalmem", "uptime"];

export default {
  EOL: "\n",
  devNull: "/dev/null",
  arch: (): string => arch,
  availableParallelism: (): number => 1,
  endianness: (): string => "LE",
  homedir: (): string => home,
  hostname: (): string => "localhost",
  platform: (): string => platform,
  tmpdir: (): string => "/tmp",
  type: (): string => (platform === "darwin" ? "Darwin" : "Linux"),
  userInfo: (): object => ({ username: basename(home), homedir: home }),
  ...Object.fromEntries(MISSING.map((name) => [name, stub(`os.${name}`)])),
};
