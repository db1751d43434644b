// The globals of a workflow. A mistake in using them ends the script, so that no `catch` can hide it.
(host, args) => {
  const MOST_ITEMS = 4096;
  const expect = (holds, rule) => {
    if (holds) return;
    host.fail(rule);
    throw new TypeError(rule);
  };
  const isFunction = (value) => typeof value === "function";
  const log = (...values) => host.note("log", ...values);
  const each = (caller, items, work) => {
    expect(Array.isArray(items), `${caller}() takes an array`);
    expect(items.length <= MOST_ITEMS, `${caller}() takes at most ${MOST_ITEMS} items`);
    const attempt = async (item, index) => {
      try {
        return (await work(item, index)) ?? null;
      } catch (error) {
        if (error === null || error instanceof InternalError) throw error;
        host.note("log", `item ${index} of ${caller}() gives null, as it threw`, error);
        host.print(`Item ${index} of ${caller}() threw`, error);
        return null;
      }
    };
    return Promise.all(items.map(attempt));
  };
  return {
    args,
    log,
    console: { log, info: log, warn: log, error: log, debug: log },
    phase: (title) => host.note("phase", title),
    agent(prompt, options = {}) {
      expect(typeof prompt === "string" && prompt.trim(), "agent() takes a prompt, as a string");
      expect(typeof options === "object", "agent() takes its options as an object");
      return host.call("agent", { ...options, prompt });
    },
    parallel: (thunks) =>
      each("parallel", thunks, (thunk) => {
        expect(isFunction(thunk), "parallel() takes functions, such as () => agent(prompt)");
        return thunk();
      }),
    pipeline(items, ...stages) {
      expect(stages.length && stages.every(isFunction), "pipeline() takes items, then a function for each stage");
      return each("pipeline", items, async (item, index) => {
        let value = item;
        for (const stage of stages) value = await stage(value, item, index);
        return value;
      });
    },
  };
};
