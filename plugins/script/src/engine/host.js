// The world that a script sees. Unless it is hosted, all that could differ between two runs comes from the harness.
(native, start, prelude) => {
  const { parse, stringify } = JSON;
  let [name, seed, clock, input, hosted] = parse(start);

  // Cutting a text can split a surrogate pair, and half of one is not valid JSON text.
  const wellFormed = (_, value) => {
    if (typeof value === "string") return value.toWellFormed();
    if (typeof value === "bigint") return String(value);
    if (value instanceof Error) return String(value);
    if (value instanceof Set) return [...value];
    return value instanceof Map ? Object.fromEntries(value) : value;
  };
  const say = (message) => native.say(stringify(message, wellFormed));
  const show = (value) => {
    if (typeof value !== "object" || value instanceof Error) return String(value);
    try {
      return stringify(value, wellFormed);
    } catch {
      return String(value);
    }
  };
  const line = (values) => values.map(show).join(" ");

  if (!hosted) {
    // The generator is sfc32.
    let [a, b, c, d] = [0, 0, 0, 1];
    const next = () => {
      const sum = (((a + b) | 0) + d) | 0;
      [a, b, c, d] = [b ^ (b >>> 9), (c + (c << 3)) | 0, (((c << 21) | (c >>> 11)) + sum) | 0, (d + 1) | 0];
      return (sum >>> 0) / 2 ** 32;
    };
    for (const character of seed.padEnd(32)) {
      a ^= character.codePointAt(0);
      next();
    }
    Math.random = next;

    const [RealDate, began] = [Date, clock];
    RealDate.now = () => clock;
    globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
      construct: (_, args, target) => Reflect.construct(RealDate, args.length ? args : [clock], target),
      apply: () => new RealDate(clock).toString(),
    });
    globalThis.performance = { now: () => clock - began };
  }

  if (hosted) {
    // They are compiled when the first is wanted, as most plugins want none.
    let web;
    for (const key of "URL URLSearchParams TextEncoder TextDecoder structuredClone Event EventTarget AbortController AbortSignal crypto self".split(" ")) {
      const set = (value) => Object.defineProperty(globalThis, key, { value, writable: true, configurable: true });
      Object.defineProperty(globalThis, key, { get: () => (web ??= native.web())[key], set, configurable: true });
    }
  }

  const [open, unhandled] = [new Map(), new Map()];
  let [calls, returned] = [0, undefined];
  Object.defineProperty(globalThis, native.listener, {
    value: (promise, reason, handled) => void (handled ? unhandled.delete(promise) : unhandled.set(promise, reason)),
  });

  const explain = (error) => {
    // QuickJS throws null when it has no room for the error.
    if (error === null || (error instanceof InternalError && error.message === "out of memory")) native.outOfMemory();
    const frames = String(error?.stack ?? "").split("\n").filter((frame) => frame.includes(`${name}:`) || /[ (]\.\//.test(frame));
    return [show(error), ...[...new Set(frames)].slice(0, 5).map((frame) => native.traceBack(frame))].join("\n");
  };
  const fail = (error) => say({ failed: explain(error) });
  const host = {
    call: (callee, args) =>
      new Promise((resolve, reject) => {
        say({ call: { number: calls + 1, name: callee, args } });
        // Made now, so that its stack names the line of the call.
        open.set(++calls, { resolve, reject, error: new Error() });
      }),
    tell: (callee, args) => say({ call: { number: 0, name: callee, args } }),
    explain,
    note: (kind, ...values) => say({ note: [kind, line(values)] }),
    print: (...values) => say({ print: line(values) }),
    fail: (message) => fail(new TypeError(message)),
  };
  const { main, ...globals } = prelude(host, input);
  Object.assign(globalThis, globals);
  const run = (body) => void body().then((value) => (returned = { value }), fail);

  return {
    run,
    runModule: (done, exports) => run(() => done.then(() => main(exports))),
    // Called whenever the script has done all that it can.
    report() {
      if (hosted) {
        for (const reason of unhandled.values()) host.print(`nothing caught ${explain(reason)}`);
        unhandled.clear();
      }
      if (open.size) return say("waiting");
      if (unhandled.size) return fail(unhandled.values().next().value);
      if (!returned) return fail("the script waits for a promise that nothing will settle");
      say({ returned: parse(stringify(returned.value, wellFormed) ?? "null") });
    },
    resume(text) {
      const { number, time, value, code } = parse(text);
      const { resolve, reject, error } = open.get(number);
      open.delete(number);
      clock = Math.max(clock, time);
      if (code === null) resolve(value);
      else reject(Object.assign(error, { message: value, code }));
    },
  };
};
