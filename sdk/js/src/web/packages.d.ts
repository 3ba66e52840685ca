// The build gets these packages along with its toolchain.
declare module "@exodus/bytes/*";
declare module "@noble/hashes/*";
declare module "core-js-pure/*";
declare module "headers-polyfill";
