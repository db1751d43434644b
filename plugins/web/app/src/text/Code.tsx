// Verbatim text: code, output and JSON.
import "./text.css";
import { lazy, memo, Suspense, useDeferredValue, useState } from "react";
import { t } from "../i18n";
import { short } from "../i18n/figures";
import { Button, CopyButton } from "../ui/Button";

/** Longer text is cut until the user asks, and never coloured: either would stall the page. */
const QUICK_LENGTH = 20_000;

const Coloured = lazy(async () => {
  const { highlight } = await import("./highlight");
  return { default: ({ text, language }: { text: string; language: string }) => highlight(text, language) };
});

export function Highlighted({ text, language }: { text: string; language?: string }) {
  // The text is plain at first, so that scrolling to a long diff does not wait for its colours.
  const settled = useDeferredValue(true, false);
  if (!settled || !language || text.length > QUICK_LENGTH) return text;
  return (
    <Suspense fallback={text}>
      <Coloured text={text} language={language} />
    </Suspense>
  );
}

export const Code = memo(function Code({
  text,
  language,
  whole = false,
}: {
  text: string;
  language?: string;
  whole?: boolean;
}) {
  const [all, showAll] = useState(whole);
  const shown = all ? text : text.slice(0, QUICK_LENGTH);
  return (
    <div className="code">
      <pre>
        <Highlighted text={shown} language={language} />
      </pre>
      <CopyButton text={text} />
      {shown.length < text.length && (
        <Button kind="quiet" onClick={() => showAll(true)}>
          {t("Show all {{size}} characters", { size: short(text.length) })}
        </Button>
      )}
    </div>
  );
});

export function Json({ value }: { value: unknown }) {
  return <Code text={JSON.stringify(value, null, 2) ?? ""} language="json" />;
}
