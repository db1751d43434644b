// Whether a file was added, modified or deleted.
import "./work.css";
import { FileMinus, FilePen, FilePlus } from "lucide-react";
import type { ChangeKind } from "../api/types";
import { term } from "../i18n";

const icons = { added: FilePlus, modified: FilePen, deleted: FileMinus };

export function KindMark({ kind }: { kind: ChangeKind }) {
  const Icon = icons[kind];
  return <Icon data-change={kind} aria-label={term(kind)} />;
}
