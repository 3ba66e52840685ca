// Only the checks on addresses. A plugin has no sockets.
import { stub } from "../builtins.ts";

const IPV4 = /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4}$/;

const isIPv4 = (text: string): boolean => IPV4.test(text);

function isIPv6(text: string): boolean {
  const address = /^([\da-f:.]+)(?:%[\w.:-]+)?$/i.exec(text)?.[1];
  return address !== undefined && URL.canParse(`http://[${address}]`);
}

const isIP = (text: string): number => (isIPv4(text) ? 4 : isIPv6(text) ? 6 : 0);

export default Object.assign(stub("node:net"), { isIP, isIPv4, isIPv6 });
