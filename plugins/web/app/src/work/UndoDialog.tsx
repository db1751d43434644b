// Lists the user's prompts. Choosing one takes the files and the conversation back to just before it.
import "./work.css";
import { useCall } from "../api/calls";
import type { Prompt } from "../api/types";
import { restore } from "../composer/outbox";
import { t } from "../i18n";
import { moment } from "../i18n/figures";
import { closeDialog, openDialog } from "../shell/overlay";
import { RewindDialog } from "../trajectory/RewindDialog";
import { arrowsAmong } from "../ui/arrows";
import { Dialog } from "../ui/Dialog";
import { Awaiting, Notice } from "../ui/notices";

function confirm(session: string, { before, text, images }: Prompt) {
  const undo = { prompt: text, onDone: (fork: string) => restore(fork, text, images) };
  openDialog(<RewindDialog session={session} seq={before} undo={undo} />);
}

const focus = (element: HTMLElement | null) => void requestAnimationFrame(() => element?.focus());

export function UndoDialog({ session }: { session: string }) {
  const { data: prompts, error, isFetching } = useCall("session/prompts", { session });
  return (
    <Dialog wide title={t("Go back to before which message?")} onClose={closeDialog}>
      {!prompts || isFetching ? (
        <Awaiting error={error} />
      ) : prompts.length === 0 ? (
        <Notice>{t("This session has no message of yours to take back.")}</Notice>
      ) : (
        <div className="prompts">
          {prompts.toReversed().map((prompt, place) => (
            <button
              type="button"
              key={prompt.before}
              className="option"
              ref={place === 0 ? focus : undefined}
              onKeyDown={arrowsAmong(".prompts", "button")}
              onClick={() => confirm(session, prompt)}
            >
              <span className="clip grow">{prompt.text.slice(0, 300) || t("Image")}</span>
              <small className="figure">{moment(prompt.time)}</small>
            </button>
          ))}
        </div>
      )}
    </Dialog>
  );
}
