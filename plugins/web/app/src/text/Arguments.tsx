// A call's arguments by name, with strings as they read rather than as JSON escapes them.
import "./text.css";
import { Code, Json } from "./Code";

export function Arguments({ given }: { given: unknown }) {
  const named = typeof given === "object" && given !== null ? Object.entries(given) : [];
  if (named.length === 0) return <Json value={given} />;
  return (
    <dl className="arguments">
      {named.map(([name, value]) => (
        <div key={name}>
          <dt className="mono faint">{name}</dt>
          <dd>{typeof value === "string" ? <Code text={value} /> : <Json value={value} />}</dd>
        </div>
      ))}
    </dl>
  );
}
