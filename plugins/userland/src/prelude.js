// The script's half of a plugin: the API of dsh.d.ts, over the one channel to the harness.
// It only makes things convenient. What a plugin may do is decided on the other side.
(host) => {
  const BACKGROUND = 0;
  /** How many sessions each fold remembers; it reads the others' events again. */
  const REMEMBERED = 64;
  /** Each context has a function that asks the harness for something within its handler. */
  const askers = new WeakMap();
  const asker = (within) => (name, args = null) => host.call(name, [within, args]);
  const background = asker(BACKGROUND);
  const isIterable = (it) => typeof it === "object" && (it?.[Symbol.asyncIterator] ?? it?.[Symbol.iterator]);

  const isBytes = (it) => it instanceof ArrayBuffer || ArrayBuffer.isView(it);
  const spell = (bytes) => (ArrayBuffer.isView(bytes) ? new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.byteLength) : new Uint8Array(bytes)).toBase64();
  const isImage = (it) => typeof it?.imageId === "string" && typeof it.mediaType === "string";

  /** Gives the harness's pieces until it has no more. */
  async function* piecesOf(next, read = (piece) => piece) {
    for (let piece; (piece = await next()) !== null; ) yield read(piece);
  }

  const fetcher = (ask) => async (url, { method, headers = {}, body, signal } = {}) => {
    signal?.throwIfAborted();
    const aborted = signal && new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    const unlessAborted = (...request) => Promise.race([ask(...request), ...(aborted ? [aborted] : [])]);
    headers = Object.fromEntries(isIterable(headers) ? headers : Object.entries(headers));
    const isForm = typeof body === "object" && body instanceof URLSearchParams;
    if (isForm && !Object.keys(headers).some((it) => /^content-type$/i.test(it))) {
      headers["content-type"] = "application/x-www-form-urlencoded";
    }
    const sent = isBytes(body) ? { bytes: spell(body) } : { body: isForm ? String(body) : body };
    const response = await unlessAborted("fetch", { url: String(url), method, headers, ...sent });
    const pieces = () => piecesOf(() => unlessAborted("body", response.body));
    const chunks = () => piecesOf(() => unlessAborted("bodyBytes", response.body), Uint8Array.fromBase64);
    const text = async () => (await Array.fromAsync(pieces())).join("");
    const bytes = async () => {
      const all = await Array.fromAsync(chunks());
      const whole = new Uint8Array(all.reduce((length, chunk) => length + chunk.length, 0));
      all.reduce((at, chunk) => (whole.set(chunk, at), at + chunk.length), 0);
      return whole;
    };
    return {
      status: response.status,
      ok: response.status >= 200 && response.status < 300,
      headers: new Map(Object.entries(response.headers)),
      text,
      json: async () => JSON.parse(await text()),
      bytes,
      arrayBuffer: async () => (await bytes()).buffer,
      chunks,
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

  const storeOf = (order) => ({
    get: async (key) => (await order({ get: key })) ?? undefined,
    set: async (key, value = null) => void (await order({ set: [key, value] })),
    delete: async (key) => void (await order({ set: [key, null] })),
    keys: () => order({ keys: null }),
    async update(key, change) {
      for (;;) {
        const old = await order({ get: key });
        const value = await change(JSON.parse(JSON.stringify(old)) ?? undefined);
        if (await order({ swap: [key, old, value ?? null] })) return value;
      }
    },
  });

  const reach = (ask) => ({
    fetch: fetcher(ask),
    key: (name) => ask("key", name),
    exec: (argv, options) => ask("exec", { ...options, argv }),
    store: storeOf((order) => ask("store", order)),
  });

  const askUser = async (ask, asked, options = []) => {
    const field = ({ name, timeoutMs, options = [], ...rest }) => ({ ...rest, options: options.map((it) => (typeof it === "string" ? { label: it } : it)) });
    if (Array.isArray(asked)) {
      const answers = await ask("ask", { fields: asked.map(field) });
      return Object.fromEntries(asked.map(({ name }, place) => [name, answers[place]]));
    }
    const one = typeof asked === "string" ? { question: asked, options } : asked;
    return (await ask("ask", { fields: [field(one)], timeoutMs: one.timeoutMs }))?.[0] ?? null;
  };

  /** What a context shares with that of its tree's root. */
  const sessionContext = (ask, session) => {
    const made = {
      session,
      notify: (text) => ask("notify", String(text)),
      send: (text) => ask("send", text),
      emit: (type, data = null) => ask("emit", [type, data]),
      agents: {
        start: (prompt, options) => ask("agents", { start: { ...options, prompt } }),
        wait: (id) => ask("agents", { wait: id }),
        send: (id, text) => ask("agents", { send: [id, text] }),
        stop: (id) => ask("agents", { stop: id }),
        list: () => ask("agents", { list: null }),
      },
    };
    askers.set(made, ask);
    return made;
  };

  /** The handler that draws each panel that takes keys, by the panel's title. */
  const focusable = new Map();

  const interfaceOf = (cue) => ({
    draft: (text) => cue({ type: "draft", text }),
    newSession: (text = "") => cue({ type: "new-session", text }),
    quit: () => cue({ type: "quit" }),
    async focus(title) {
      if (!focusable.has(title)) throw new Error(`the plugin has no panel ${title} with key()`);
      await cue({ type: "focus", panel: String(focusable.get(title)) });
    },
  });

  /** Gives the harness one form for all that may be drawn: text, a list of runs, or an object with either. */
  const drawHandler = (render) => async (_, ctx) => {
    const drawn = (await render(ctx)) ?? null;
    if (drawn === null) return null;
    const { text = "", ...rest } = kindOf(drawn) === "object" ? drawn : { text: drawn };
    return { ...rest, spans: [text].flat().map((run) => (typeof run === "object" ? run : { text: String(run) })) };
  };

  const context = (ask, session) => {
    const call = (name, args = {}) => ask("tool", [name, args]);
    const isToolName = (name) => typeof name === "string" && !["then", "toJSON"].includes(name);
    return Object.assign(sessionContext(ask, session), reach(ask), {
      root: sessionContext((name, args) => ask("root", [name, args]), { id: session?.rootId }),
      files: {
        read: (path) => ask("read", path),
        readBytes: async (path) => Uint8Array.fromBase64(await ask("readBytes", path)),
        write: (path, content) => (isBytes(content) ? ask("writeBytes", [path, spell(content)]) : ask("write", [path, content])),
        list: (path) => ask("list", path),
      },
      images: {
        add: (bytes) => ask("attach", typeof bytes === "string" ? bytes : spell(bytes)),
        read: async (image) => Uint8Array.fromBase64(await ask("imageBytes", image)),
      },
      tell: (topic, text) => ask("tell", [topic, text]),
      rename: (title) => ask("rename", title),
      messages: () => ask("messages"),
      commands: () => ask("commands"),
      reload: () => ask("reload"),
      card: ({ title, text = "", level = "info" }) => ask("card", { title, text, level }),
      ui: interfaceOf((cue) => ask("cue", cue)),
      compact: (focus = "") => ask("compact", focus),
      ask: (asked, options) => askUser(ask, asked, options),
      llm: (request) => ask("llm", typeof request === "string" ? { prompt: request } : request),
      agent: (prompt, options) => ask("agents", { run: { ...options, prompt } }),
      call,
      tools: new Proxy({}, { get: (_, name) => (isToolName(name) ? async (args) => (await call(name, args)).text : undefined) }),
    });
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

  const toolHandler = (run, parameters, card) => async (args, ctx) => {
    checkArguments(args, parameters, "the arguments");
    const result = await run(args, ctx);
    const parts = [result].flat();
    const images = parts.filter(isImage);
    const asText = (it) => (typeof it === "string" ? it : JSON.stringify(it));
    const value = images.length ? parts.filter((it) => !isImage(it)).map(asText).join("\n") : (result ?? null);
    try {
      const { title, text, folded } = card?.(args, result) ?? {};
      return { value, images, card: card && { title: title?.toString(), text: text?.toString(), folded: folded?.toString() } };
    } catch (error) {
      // The call has had its effect, so the model still gets its result.
      host.print(`its card failed: ${host.explain(error)}`);
      return { value, images };
    }
  };

  const inputHook = (rewrite) => async ({ messages }, next, ctx) => {
    const texts = [];
    for (const message of messages) texts.push((message.source === "user" && (await rewrite(message, ctx))) || null);
    if (texts.some(Boolean)) return next({ texts });
  };

  const machineHandler = (connect) => async (_, ctx, ask) => {
    const link = {
      input: piecesOf(() => ask("receive"), Uint8Array.fromBase64),
      write: (bytes) => ask("transmit", spell(bytes)),
      spawn: (argv) => ask("pipe", argv),
    };
    try {
      await connect(link, ctx);
    } finally {
      await ask("hangUp");
    }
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

  const setUp = async (plugin, [config, flags]) => {
    let offers = [];
    const offer = (kind, fields, given, handle) => {
      if (handle && typeof given !== "function") throw new TypeError(`the ${kind} ${fields.name ?? fields.point ?? ""} has no function to run`);
      const made = { [kind]: handle ? { ...fields, handler: handlers.push(handle) - 1 } : fields };
      return offers ? void offers.push(made) : background("offer", made);
    };
    const show = (place, render) => offer("panel", { place }, render, drawHandler(render));
    /** The functions that `eachSession` is running, by number. */
    const errands = new Map();
    const runErrand = handlers.push(async (number, ctx) => void (await errands.get(number)(ctx))) - 1;
    let lastErrand = 0;
    const hook = (point, run) => {
      const special = { "llm/stream": streamHook, "agent/loop": loopHook }[point];
      const usual = (input, ctx, ask) => (input === null ? run(ctx) : run(input, (changes) => ask("next", changes), ctx));
      return offer("hook", { point }, run, special?.(run) ?? usual);
    };
    const dsh = {
      ...reach(background),
      tool: ({ run, card, parameters = { type: "object", properties: {} }, ...rest }) => offer("tool", { ...rest, parameters }, run, toolHandler(run, parameters, card)),
      command: ({ run, ...rest }) => offer("command", rest, run, (args, ctx) => run(args, ctx)),
      prompt: (text) => offer("prompt", text),
      hook,
      on: (types, run) => offer("listener", { types: [types].flat() }, run, async (event, ctx) => void (await run(event, ctx))),
      fold,
      provider: ({ stream, ...rest }) =>
        offer("provider", rest, stream, async (request, ctx, ask) => sendAnswer(await stream(request, ctx), ask, () => true)),
      compaction: (summarise) => hook("compaction/summarise", (input, _, ctx) => summarise(input, ctx)),
      loop: (run) => hook("agent/loop", run),
      input: (rewrite) => hook("agent/pre-step", typeof rewrite === "function" && inputHook(rewrite)),
      panel({ render, press, key, title = plugin.name, ...rest }) {
        const pressed = press && handlers.push(({ button, values }, ctx) => press(button, values, ctx)) - 1;
        const keyed = key && handlers.push((input, ctx) => key(input.key, input.draft, ctx)) - 1;
        if (key) focusable.set(title, handlers.length);
        return offer("panel", { ...rest, title, place: "panel", press: pressed, key: keyed }, render, drawHandler(render));
      },
      show,
      status: (render) => show("status", render),
      complete: (sign, find) =>
        offer("completion", { sign }, find, async (typed, ctx) => ({
          proposals: ((await find(typed, ctx)) ?? []).map((it) => (typeof it === "string" ? { text: it } : it)),
        })),
      leaving: (warn) => offer("leaving", {}, warn, async (how, ctx) => ({ warning: (await warn(how, ctx)) || null })),
      wire: (hear, { answer = false } = {}) => offer("wiretap", { answer }, hear, async (exchange, ctx) => void (await hear(exchange, ctx))),
      skill: (skill) => offer("skill", skill),
      async eachSession(run) {
        const number = ++lastErrand;
        errands.set(number, run);
        await background("eachSession", [runErrand, number]).finally(() => errands.delete(number));
      },
      search: ({ search, ...rest }) =>
        offer("search", rest, search, async (query, ctx) => {
          const found = await search(query, ctx);
          return Array.isArray(found) ? { hits: found } : found;
        }),
      machine: ({ connect, ...rest }) => offer("machine", rest, connect, machineHandler(connect)),
      flag(flag) {
        offer("flag", flag);
        const given = flags.findLast(([name]) => name === flag.name);
        return given && (given[1] ?? true);
      },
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

  const timers = new Set();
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
      const { name, description, permissions, guard } = plugin;
      host.tell("manifest", { name, description, permissions, guard });
      for (;;) invoke(await host.call("listen", null));
    },
  };
};
