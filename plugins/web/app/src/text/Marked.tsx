// Text with the first place marked where a search matched.
import "./text.css";

/** The query as a whole, else the first of its words that the text has. */
function matchIn(text: string, query: string) {
  const whole = query.toLowerCase().replaceAll('"', "").trim();
  const lower = text.toLowerCase();
  const found = [whole, ...whole.split(/\s+/)].find((wanted) => wanted && lower.includes(wanted));
  return found ? { start: lower.indexOf(found), length: found.length } : undefined;
}

/** At most `lead` characters are kept before the match, so that a narrow column does not cut it off. */
export function Marked({ text, query, lead = Infinity }: { text: string; query: string; lead?: number }) {
  const match = matchIn(text, query);
  if (!match) return text;
  const { start, length } = match;
  const before = [...text.slice(0, start)];
  return (
    <>
      {before.length > lead ? `…${before.slice(-lead).join("")}` : before.join("")}
      <mark>{text.slice(start, start + length)}</mark>
      {text.slice(start + length)}
    </>
  );
}
