// A model's Markdown. Its HTML shows as text, and its images as links, so it can neither run nor load anything.
import "./text.css";
import { Image } from "lucide-react";
import { memo, useDeferredValue } from "react";
import { ErrorBoundary } from "react-error-boundary";
import Renderer, { type Components } from "react-markdown";
import sanitize, { defaultSchema } from "rehype-sanitize";
import gfm from "remark-gfm";
import { Code } from "./Code";

const outward = { target: "_blank", rel: "noopener noreferrer" };

/** Only a full address is a link: a relative one would point into this server, with the user's cookie. */
const absolute = (url: string) => (/^(https?:\/\/|mailto:)/i.test(url) ? url : undefined);

const components: Components = {
  a: ({ href, children }) =>
    href ? (
      <a href={href} title={href} {...outward}>
        {children}
      </a>
    ) : (
      <span>{children}</span>
    ),
  img: ({ src, alt }) => (
    <a href={src} title={src} {...outward}>
      <Image /> {alt || src}
    </a>
  ),
  pre: ({ node }) => {
    const code = node?.children[0];
    if (code?.type !== "element") return null;
    const text = code.children.map((part) => (part.type === "text" ? part.value : "")).join("");
    const language = /language-(\S+)/.exec(String(code.properties.className))?.[1];
    return <Code text={text.replace(/\n$/, "")} language={language} />;
  },
  table: ({ children }) => (
    <div className="table">
      <table>{children}</table>
    </div>
  ),
};

/** The sanitiser would drop raw HTML, and with it words such as `Vec<T>`. As text it is harmless. */
const asText = {
  handlers: { html: (_: unknown, { value }: { value: string }) => ({ type: "text" as const, value }) },
};

const MOST_MARKS = 1000;

/** Parsing time grows with the square of a paragraph's marks, so a looping model could freeze the tab. */
const isTangled = (text: string) =>
  text
    .replace(/^ {0,3}```[^`\n]*\n[^]*?(^ {0,3}```|(?![^]))/gm, "")
    .split(/\n\s*(?:\n|\||[-*] |\d+\. )/)
    .some((paragraph) => paragraph.replace(/[^*_~[>]/g, "").length > MOST_MARKS);

const Rendered = memo(function Rendered({ text }: { text: string }) {
  const plain = <p className="plain">{text}</p>;
  if (isTangled(text)) return plain;
  return (
    // Deep nesting overflows the parser's stack.
    <ErrorBoundary fallback={plain} resetKeys={[text]}>
      <Renderer
        remarkPlugins={[gfm]}
        remarkRehypeOptions={asText}
        rehypePlugins={[[sanitize, defaultSchema]]}
        urlTransform={absolute}
        components={components}
      >
        {text}
      </Renderer>
    </ErrorBoundary>
  );
});

export function Markdown({ text }: { text: string }) {
  // Rendering is deferred, so that a fast stream never holds up typing.
  return (
    <div className="markdown">
      <Rendered text={useDeferredValue(text)} />
    </div>
  );
}
