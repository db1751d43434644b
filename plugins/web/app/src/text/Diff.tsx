// The hunks of a unified diff, with line numbers and syntax colours.
import "./text.css";
import { memo, useState } from "react";
import { t } from "../i18n";
import { Button } from "../ui/Button";
import { Highlighted } from "./Code";

const FIRST_SHOWN = 200;

/** The highlighter knows most languages by their file ending. */
const languageOf = (path?: string | null) => path?.split(".").at(-1);

/** A proposed change has no `@@` lines, and so no numbers. */
function hunks(lines: string[]) {
  const found: { sign: string; text: string; before?: number; after?: number }[][] = [[]];
  let next: { before: number; after: number } | undefined;
  for (const line of lines) {
    const header = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (header) {
      next = { before: Number(header[1]), after: Number(header[2]) };
      found.push([]);
    } else if (/^[-+ ]/.test(line)) {
      const sign = line.charAt(0);
      const before = next && sign !== "+" ? next.before++ : undefined;
      const after = next && sign !== "-" ? next.after++ : undefined;
      found.at(-1)?.push({ sign, text: line.slice(1), before, after });
    } else {
      found.at(-1)?.push({ sign: "", text: line });
    }
  }
  return found.filter((hunk) => hunk.length > 0);
}

export function DiffCount({ patch }: { patch: string }) {
  return (
    <span className="figure mono">
      <span className="more">+{patch.match(/^\+/gm)?.length ?? 0}</span>{" "}
      <span className="fewer">−{patch.match(/^-/gm)?.length ?? 0}</span>
    </span>
  );
}

export const Diff = memo(function Diff({
  patch,
  path,
  titled,
}: {
  patch: string;
  path?: string | null;
  titled?: boolean;
}) {
  const [most, setMost] = useState(FIRST_SHOWN);
  const lines = patch.replace(/\n$/, "").split("\n");
  return (
    <div className="diff">
      {titled && (
        <header className="row">
          <span className="mono clip grow" title={path ?? undefined}>
            {path}
          </span>
          <DiffCount patch={patch} />
        </header>
      )}
      <table>
        {hunks(lines.slice(0, most)).map((hunk, place) => (
          <tbody key={place}>
            {hunk.map(({ sign, text, before, after }, line) => (
              <tr key={line} className={{ "+": "added", "-": "removed" }[sign]}>
                <td>{before}</td>
                <td>{after}</td>
                <td>{sign}</td>
                <td>
                  <Highlighted text={text} language={sign && languageOf(path)} />
                </td>
              </tr>
            ))}
          </tbody>
        ))}
      </table>
      {lines.length > most && (
        <Button kind="quiet" onClick={() => setMost(most * 5)}>
          {t("{{n}} more", { n: lines.length - most })}
        </Button>
      )}
    </div>
  );
});
