// CommonJS and JSON files, and how an ES module sees them.
(native, global) => {
  const loaded = new Map();
  /** Packages ask it how they were built. It holds nothing of the real process. */
  const process = { env: { NODE_ENV: "production" }, browser: true, nextTick: (run, ...args) => queueMicrotask(() => run(...args)) };

  const run = (name, wrapper) => {
    if (loaded.has(name)) return loaded.get(name).exports;
    const module = { exports: name.endsWith(".json") ? JSON.parse(native.text(name)) : {} };
    loaded.set(name, module);
    const require = (specifier) => {
      const found = native.link(name, specifier);
      if (found) return run(found);
      throw Object.assign(new Error(`could not load module '${specifier}' from '${name}'`), { code: "MODULE_NOT_FOUND" });
    };
    try {
      if (!name.endsWith(".json")) (wrapper ?? native.compile(name))(process, globalThis).call(module.exports, module.exports, require, module);
    } catch (error) {
      loaded.delete(name);
      throw error;
    }
    return module.exports;
  };

  const facade = (name) => {
    let wrapper;
    try {
      if (!loaded.has(name) && name.endsWith(".js")) wrapper = native.compile(name);
    } catch (error) {
      // As in Node, a file that cannot be a function's body is an ES module.
      if (error instanceof SyntaxError) return null;
      throw error;
    }
    const named = Object.keys(Object(run(name, wrapper))).filter((key) => key !== "default" && key.isWellFormed());
    const lines = named.map((key, place) => `const _${place} = all[${JSON.stringify(key)}]; export { _${place} as ${JSON.stringify(key)} };`);
    return `const all = ${global}.run(${JSON.stringify(name)});
      export default all?.__esModule && "default" in all ? all.default : all; ${lines.join("")}`;
  };

  Object.defineProperty(globalThis, global, { value: { run, facade } });
};
