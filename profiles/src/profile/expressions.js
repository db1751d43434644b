// What an expression in a patch can see. Each is evaluated alone, so one that throws spoils no other.
(_, { sources, env, cwd, home, arch, profile }) => {
  const process = { env, arch, platform: "linux", cwd: () => cwd };
  const dshHomePath = (...parts) => [home, ...parts].join("/");
  // No service is running yet, and the command line reaches a front end by another way.
  const services = { profileContext: { name: profile }, webStartup: {}, headlessStartup: {} };
  const ctx = { ...services, get: (name) => services[name] };
  const outcomes = sources.map((source) => {
    try {
      return { value: new Function("process", "dshHomePath", "ctx", `return (${source}\n)`)(process, dshHomePath, ctx) };
    } catch (error) {
      return { error: String(error) };
    }
  });
  return { outcomes };
};
