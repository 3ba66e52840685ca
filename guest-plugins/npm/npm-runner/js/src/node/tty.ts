// Libraries ask whether they may print colours. A plugin has no terminal.
export default { isatty: (): boolean => false };
