// The globals that browsers and Node share, and that packages count on. None of them does any I/O.
(native) => {
  const wellFormed = (value) => String(value).toWellFormed();
  const bytesOf = (spelled) => Uint8Array.fromBase64(btoa(spelled));
  const viewOf = (data) => (ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data));

  class TextEncoder {
    encoding = "utf-8";
    encode(text = "") {
      return bytesOf(native.encode(wellFormed(text)));
    }
  }

  /** The start of a character whose end has yet to come. */
  const UNFINISHED = /(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})$/;

  class TextDecoder {
    encoding = "utf-8";
    #held = "";
    #hasBegun = false;
    constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
      if (!/^utf-?8$/i.test(label)) throw new RangeError(`only UTF-8 can be decoded, and not ${label}`);
      Object.assign(this, { fatal, ignoreBOM });
    }
    decode(data = [], { stream = false } = {}) {
      const all = this.#held + atob(viewOf(data).toBase64());
      this.#held = (stream && UNFINISHED.exec(all.slice(-3))?.[0]) || "";
      const whole = all.slice(0, all.length - this.#held.length);
      const text = native.decode(whole);
      if (this.fatal && native.encode(text) !== whole) throw new TypeError("the data is not UTF-8");
      const dropsMark = !this.#hasBegun && !this.ignoreBOM && text[0] === "\ufeff";
      this.#hasBegun = stream && (this.#hasBegun || text !== "");
      return dropsMark ? text.slice(1) : text;
    }
  }

  const formEncode = (text) =>
    encodeURIComponent(text)
      .replace(/[!'()~]/g, (it) => `%${it.charCodeAt(0).toString(16).toUpperCase()}`)
      .replaceAll("%20", "+");
  const formDecode = (text) =>
    native.decode(native.encode(text.replaceAll("+", " ")).replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16))));
  const pairsOf = (query) => {
    const pair = (it) => [it.split("=", 1)[0], it.includes("=") ? it.slice(it.indexOf("=") + 1) : ""].map(formDecode);
    return wellFormed(query).replace(/^\?/, "").split("&").filter(Boolean).map(pair);
  };
  /** Of the parameters that are a view of a URL: that URL. */
  const owners = new WeakMap();

  class URLSearchParams {
    #own;
    constructor(given = "") {
      const listed = typeof given === "object" && given !== null && (given[Symbol.iterator] ? [...given] : Object.entries(given));
      this.#own = listed ? listed.map((pair) => [...pair].map(wellFormed)) : pairsOf(given);
    }
    get #pairs() {
      return owners.has(this) ? pairsOf(owners.get(this).search) : this.#own;
    }
    set #pairs(pairs) {
      if (owners.has(this)) owners.get(this).search = String(new URLSearchParams(pairs));
      else this.#own = pairs;
    }
    get size() {
      return this.#pairs.length;
    }
    append(name, value) {
      this.#pairs = [...this.#pairs, [name, value].map(wellFormed)];
    }
    delete(name, value) {
      this.#pairs = this.#pairs.filter((it) => it[0] !== String(name) || (value !== undefined && it[1] !== String(value)));
    }
    get(name) {
      return this.getAll(name)[0] ?? null;
    }
    getAll(name) {
      return this.#pairs.filter((it) => it[0] === String(name)).map((it) => it[1]);
    }
    has(name, value) {
      return this.getAll(name).some((it) => value === undefined || it === String(value));
    }
    set(name, value) {
      const [pair, pairs] = [[name, value].map(wellFormed), this.#pairs];
      const first = pairs.findIndex((it) => it[0] === pair[0]);
      this.#pairs = pairs.filter((it) => it[0] !== pair[0]).toSpliced(first < 0 ? Infinity : first, 0, pair);
    }
    sort() {
      this.#pairs = this.#pairs.toSorted(([a], [b]) => (a > b) - (a < b));
    }
    forEach(visit, self) {
      for (const [name, value] of this) visit.call(self, value, name, this);
    }
    entries() {
      return this.#pairs.map((it) => [...it]).values();
    }
    keys() {
      return this.entries().map((it) => it[0]);
    }
    values() {
      return this.entries().map((it) => it[1]);
    }
    [Symbol.iterator]() {
      return this.entries();
    }
    toString() {
      return this.#pairs.map((pair) => pair.map(formEncode).join("=")).join("&");
    }
  }

  const parts = (text, base) => native.url(wellFormed(text), base === undefined ? null : wellFormed(base), "", "");

  class URL {
    #parts;
    #query = new URLSearchParams();
    constructor(text, base) {
      if (!(this.#parts = parts(text, base))) throw new TypeError(`${JSON.stringify(String(text))} is not a URL`);
      owners.set(this.#query, this);
    }
    static canParse = (text, base) => Boolean(parts(text, base));
    static parse = (text, base) => (URL.canParse(text, base) ? new URL(text, base) : null);
    static {
      "href protocol username password host hostname port pathname search hash origin".split(" ").forEach((name, place) =>
        Object.defineProperty(this.prototype, name, {
          enumerable: true,
          get() {
            return this.#parts[place];
          },
          set(value) {
            this.#parts = name === "href" ? new URL(value).#parts : native.url(this.href, null, name, wellFormed(value));
          },
        }),
      );
    }
    get searchParams() {
      return this.#query;
    }
    toString() {
      return this.href;
    }
    toJSON() {
      return this.href;
    }
  }

  const clone = (value, seen) => {
    const refuses = ["function", "symbol"].includes(typeof value) || [Promise, WeakMap, WeakSet].some((kind) => value instanceof kind);
    if (refuses) throw new DOMException(`${String(value)} cannot be cloned`, "DataCloneError");
    if (typeof value !== "object" || value === null) return value;
    if (seen.has(value)) return seen.get(value);
    const [again, keep] = [(inner) => clone(inner, seen), (made) => (seen.set(value, made), made)];
    if (value instanceof Date) return keep(new Date(value));
    if (value instanceof RegExp) return keep(new RegExp(value));
    if (value instanceof ArrayBuffer) return keep(value.slice());
    if (ArrayBuffer.isView(value)) return keep(new value.constructor(again(value.buffer), value.byteOffset, value.length ?? value.byteLength));
    if ([Number, String, Boolean].some((kind) => value instanceof kind)) return keep(Object(value.valueOf()));
    if (value instanceof Map) return [...value].reduce((made, pair) => made.set(...pair.map(again)), keep(new Map()));
    if (value instanceof Set) return [...value].reduce((made, item) => made.add(again(item)), keep(new Set()));
    if (value instanceof Error) {
      const kind = [TypeError, RangeError, SyntaxError, ReferenceError, URIError, EvalError].find((it) => it.name === value.name) ?? Error;
      return Object.assign(keep(new kind(value.message)), { stack: value.stack }, "cause" in value ? { cause: again(value.cause) } : {});
    }
    const made = keep(Array.isArray(value) ? new Array(value.length) : {});
    for (const key of Object.keys(value)) Object.defineProperty(made, key, { value: again(value[key]), enumerable: true, writable: true, configurable: true });
    return made;
  };

  class Event {
    constructor(type) {
      this.type = type;
    }
  }

  class EventTarget {
    #listeners = [];
    addEventListener(type, listener, options) {
      this.removeEventListener(type, listener);
      this.#listeners.push({ type, listener, once: options?.once });
    }
    removeEventListener(type, listener) {
      this.#listeners = this.#listeners.filter((it) => it.type !== type || it.listener !== listener);
    }
    dispatchEvent(event) {
      event.target = this;
      for (const { type, listener, once } of this.#listeners.filter((it) => it.type === event.type)) {
        if (once) this.removeEventListener(type, listener);
        listener.handleEvent ? listener.handleEvent(event) : listener.call(this, event);
      }
      return true;
    }
  }

  const abort = (signal, reason = new DOMException("it was aborted", "AbortError")) => {
    if (signal.aborted) return signal;
    const event = new Event("abort");
    Object.assign(signal, { aborted: true, reason }).dispatchEvent(event);
    signal.onabort?.(event);
    return signal;
  };

  class AbortSignal extends EventTarget {
    aborted = false;
    throwIfAborted() {
      if (this.aborted) throw this.reason;
    }
    static abort = (reason) => abort(new AbortSignal(), reason);
    static timeout(millis) {
      const signal = new AbortSignal();
      setTimeout(() => abort(signal, new DOMException("it took too long", "TimeoutError")), millis);
      return signal;
    }
  }

  class AbortController {
    signal = new AbortSignal();
    abort(reason) {
      abort(this.signal, reason);
    }
  }

  const crypto = {
    getRandomValues(array) {
      if (array.byteLength > 65536) throw new DOMException("at most 65,536 bytes can be had at once", "QuotaExceededError");
      viewOf(array).set(bytesOf(native.random(array.byteLength)));
      return array;
    },
    randomUUID() {
      const bytes = crypto.getRandomValues(new Uint8Array(16));
      [bytes[6], bytes[8]] = [(bytes[6] & 15) | 64, (bytes[8] & 63) | 128];
      return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    },
  };

  const structuredClone = (value) => clone(value, new Map());
  return { URL, URLSearchParams, TextEncoder, TextDecoder, structuredClone, Event, EventTarget, AbortController, AbortSignal, crypto, self: globalThis };
};
