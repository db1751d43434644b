// The script's half of a plugin: the API of dsh.d.ts, over the one channel to the harness.
// It only makes things convenient. What a plugin may do is decided on the other side.
(host) => {
  const BACKGROUND = 0;
  /** How many sessions each fold remembers; it reads the others' events again. */
  const REMEMBERED = 64;
  /** Of each context: how to ask the harness for something within its handler. */
  const askers = new WeakMap();
  const asker = (within) => (name, args = null) => host.call(name, [within, args]);
  const isIterable = (it) => typeof it === "object" && (it?.[Symbol.asyncIterator] ?? it?.[Symbol.iterator]);

  const fetcher = (ask) => async (url, { method, headers = {}, body } = {}) => {
    const response = await ask("fetch", { url: String(url), method, headers, body });
    async function* pieces() {
      for (let piece; (piece = await ask("body", response.body)) !== null; ) yield piece;
    }
    const text = async () => (await Array.fromAsync(pieces())).join("");
    return {
      status: response.status,
      ok: response.status >= 200 && response.status < 300,
      headers: new Map(Object.entries(response.headers)),
      text,
      json: async () => JSON.parse(await text()),
      async *lines() {
        let rest = "";
        for await (const piece of pieces()) {
          const lines = (rest + piece).split(/\r?\n/);
          rest = lines.pop();
          yield* lines;
        }
        if (rest) yield rest;
      },
    };
  };

  const reach = (ask) => ({
    fetch: fetcher(ask),
    key: (name) => ask("key", name),
    exec: (argv, options) => ask("exec", { ...options, argv }),
  });

  const context = (ask, session) => {
    const made = {
      ...reach(ask),
      session,
      files: {
        read: (path) => ask("read", path),
        write: (path, text) => ask("write", [path, text]),
        list: (path) => ask("list", path),
      },
      notify: (text) => ask("notify", String(text)),
      tell: (topic, text) => ask("tell", [topic, text]),
      send: (text) => ask("send", text),
      emit: (type, data = null) => ask("emit", [type, data]),
      messages: () => ask("messages"),
      compact: (focus = "") => ask("compact", focus),
      ask: (question, options = []) => ask("ask", { id: "", question, options: options.map((label) => ({ label })) }),
    };
    askers.set(made, ask);
    return made;
  };

  const kindOf = (value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);

  /** Checks the keywords that nearly all schemas keep to: type, enum, required, properties and items. */
  const checkArguments = (value, schema, path) => {
    const wrong = (why) => Object.assign(new Error(`${path} ${why}`), { code: "INVALID_ARGUMENTS" });
    const types = [schema?.type ?? []].flat();
    const fits = (type) => type === kindOf(value) || (type === "integer" && Number.isInteger(value));
    if (types.length && !types.some(fits)) throw wrong(`should be of the type ${types.join(" or ")}`);
    if (schema?.enum && typeof value !== "object" && !schema.enum.includes(value)) throw wrong(`should be one of ${schema.enum.join(", ")}`);
    if (kindOf(value) === "array") value.forEach((item, place) => checkArguments(item, schema?.items, `${path}[${place}]`));
    if (kindOf(value) !== "object") return;
    const missing = schema?.required?.find((key) => !Object.hasOwn(value, key));
    if (missing) throw wrong(`should have ${missing}`);
    for (const [key, item] of Object.entries(value)) checkArguments(item, schema?.properties?.[key], `${path}.${key}`);
  };

  /** Sends an answer piece by piece. One that has no stream behind it is given its end. */
  const sendAnswer = async (pieces, ask, isOwn) => {
    let [index, last, reason, finished] = [1 << 20, undefined, "stop", false];
    const block = (kind) => ((index += kind !== last || kind === "call" ? 1 : 0), (last = kind), index);
    const chunk = (piece) => {
      if (typeof piece === "string") return { type: "text-delta", index: block("text"), text: piece };
      if (piece?.reasoning !== undefined) return { type: "reasoning-delta", index: block("reasoning"), text: piece.reasoning };
      if (piece?.usage) return { type: "usage", usage: piece.usage };
      if (piece?.finish) return { type: "finish", reason: piece.finish };
      if (!piece?.call) return piece;
      const { id, name, args = {} } = piece.call;
      reason = "tool-calls";
      return { type: "tool-call-delta", index: block("call"), id, name, argumentsDelta: typeof args === "string" ? args : JSON.stringify(args) };
    };
    for await (const piece of isIterable(pieces) ? pieces : [pieces]) {
      const made = chunk(piece);
      finished ||= made?.type === "finish";
      await ask("chunks", [made]);
    }
    if (!finished && isOwn()) await ask("chunks", [{ type: "finish", reason }]);
  };

  const streamHook = (hook) => async (request, ctx, ask) => {
    let isRead = false;
    const upstream = (async function* () {
      isRead = true;
      for (let batch; (batch = await ask("upstream")) !== null; ) yield* batch;
    })();
    const pieces = await hook(request, () => upstream, ctx);
    if (pieces === undefined || pieces === upstream) return "pass";
    await sendAnswer(pieces, ask, () => !isRead);
  };

  const loopHook = (loop) => (_, ctx, ask) => {
    const move = (name, args = null) => ask("move", { [name]: args });
    const agent = {
      owed: () => move("owed"),
      perform: () => move("perform"),
      runCall: () => move("runCall"),
      answerCall: (text, isError = false) => move("answerCall", [text, isError]),
    };
    return loop(agent, ctx);
  };

  const fold = ({ events: types, initial, apply }) => {
    const [start, bySession] = [JSON.stringify(initial), new Map()];
    const catchUp = async (ctx) => {
      const id = ctx.session.id;
      const known = bySession.get(id) ?? { state: start === undefined ? undefined : JSON.parse(start), next: 0 };
      // It is put back only if all goes well, since `apply` may throw halfway through a page.
      bySession.delete(id);
      for (let more = true; more; ) {
        const page = await askers.get(ctx)("events", { from: known.next, types });
        for (const event of page.events) known.state = apply(known.state, event);
        [known.next, more] = [page.next, page.more];
      }
      bySession.set(id, known);
      if (bySession.size > REMEMBERED) bySession.delete(bySession.keys().next().value);
      return known.state;
    };
    let latest = Promise.resolve();
    return { of: (ctx) => (latest = latest.catch(() => {}).then(() => catchUp(ctx))) };
  };

  /** Each takes the input, a context and its asker. The first sets the plugin up. */
  const handlers = [];

  const setUp = async (plugin, config) => {
    let offers = [];
    const offer = (kind, fields, given, handle) => {
      if (!offers) throw new Error("add everything in setup(), before it ends");
      if (handle && typeof given !== "function") throw new TypeError(`the ${kind} ${fields.name ?? fields.point ?? ""} has no function to run`);
      offers.push({ [kind]: handle ? { ...fields, handler: handlers.push(handle) - 1 } : fields });
    };
    const hook = (point, run) => {
      const special = { "llm/stream": streamHook, "agent/loop": loopHook }[point];
      const usual = (input, ctx, ask) => (input === null ? run(ctx) : run(input, (changes) => ask("next", changes), ctx));
      offer("hook", { point }, run, special?.(run) ?? usual);
    };
    const dsh = {
      ...reach(asker(BACKGROUND)),
      tool: ({ run, parameters = { type: "object", properties: {} }, ...rest }) =>
        offer("tool", { ...rest, parameters }, run, (args, ctx) => (checkArguments(args, parameters, "the arguments"), run(args, ctx))),
      command: ({ run, ...rest }) => offer("command", rest, run, (args, ctx) => run(args, ctx)),
      prompt: (text) => offer("prompt", text),
      hook,
      on: (types, run) => offer("listener", { types: [types].flat() }, run, async (event, ctx) => void (await run(event, ctx))),
      fold,
      provider: ({ stream, ...rest }) =>
        offer("provider", rest, stream, async (request, ctx, ask) => sendAnswer(await stream(request, ctx), ask, () => true)),
      compaction: (summarise) => hook("compaction/summarise", (input, _, ctx) => summarise(input, ctx)),
      loop: (run) => hook("agent/loop", run),
      panel: ({ render, ...rest }) => offer("panel", rest, render, (_, ctx) => render(ctx)),
    };
    try {
      await plugin.setup(dsh, config);
      return offers;
    } finally {
      offers = undefined;
    }
  };

  const invoke = async ({ id, handler, input, session }) => {
    const ask = asker(id);
    try {
      host.tell("return", [id, (await handlers[handler](input, context(ask, session), ask)) ?? null]);
    } catch (error) {
      const code = typeof error?.code === "string" ? error.code : null;
      const message = code === "INVALID_ARGUMENTS" ? String(error.message) : host.explain(error ?? "nothing was thrown");
      host.tell("throw", [id, { message, code }]);
    }
  };

  const [timers, background] = [new Set(), asker(BACKGROUND)];
  let lastTimer = 0;
  const timer = (repeats) => (run, millis = 0, ...args) => {
    const id = ++lastTimer;
    const wait = () =>
      background("sleep", Math.max(1, Math.ceil(millis) || 0)).then(() => {
        if (!(repeats ? timers.has(id) : timers.delete(id))) return;
        if (repeats) wait();
        return run(...args);
      });
    timers.add(id);
    wait();
    return id;
  };
  const clear = (id) => void timers.delete(id);

  const { print } = host;
  return {
    console: { log: print, info: print, warn: print, error: print, debug: print },
    fetch: fetcher(background),
    setTimeout: timer(false),
    setInterval: timer(true),
    clearTimeout: clear,
    clearInterval: clear,
    async main({ default: exported }) {
      const plugin = typeof exported === "function" && exported.prototype?.setup ? new exported() : exported;
      if (typeof plugin?.setup !== "function") throw new TypeError("a plugin's default export is { name, setup(dsh) { ... } }");
      handlers.push((config) => setUp(plugin, config));
      const { name, description, permissions } = plugin;
      host.tell("manifest", { name, description, permissions });
      for (;;) invoke(await host.call("listen", null));
    },
  };
};
