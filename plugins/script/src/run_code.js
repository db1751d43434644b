// The globals of code that calls tools.
(host, names) => {
  const tool = (name) => (args = {}) => host.call(name, args);
  const known = Object.fromEntries(names.map((name) => [name, tool(name)]));
  const { print } = host;
  return {
    // A name that is no tool's is refused by the harness, which says what there is.
    tools: new Proxy(known, {
      get: (_, name) => known[name] ?? (typeof name === "string" && !["then", "toJSON"].includes(name) ? tool(name) : undefined),
    }),
    console: { log: print, info: print, warn: print, error: print, debug: print },
  };
};
