// The box in which messages are written.
import "./composer.css";
import { ArrowUp, ImagePlus, Square } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useId, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { useHotkeys } from "react-hotkeys-hook";
import { uploadImage } from "../api/calls";
import { Images } from "../chat/Images";
import { t } from "../i18n";
import { usePreferences } from "../shell/preferences";
import { AS_TYPED } from "../shell/Shortcuts";
import { Button, IconButton } from "../ui/Button";
import { Spinner } from "../ui/notices";
import { reportFailure } from "../ui/toasts";
import { type Suggestion, useSuggestions } from "./completion";
import { BLANK, type Draft, editDraft, useOutbox } from "./outbox";

interface Props {
  box: string;
  workspace: string;
  placeholder: string;
  disabled?: boolean;
  onSend: (draft: Draft, steer: boolean) => void;
  /** It is given only while a turn runs. */
  onStop?: () => void;
  /** It is called when Esc is pressed twice while no turn runs. */
  onUndo?: () => void;
  /** What is typed answers a question, so it is neither queued nor steered with. */
  answers?: boolean;
  /** The pickers under the text. */
  children: ReactNode;
}

const SECOND_ESCAPE_MS = 800;

/** Safari ends a composition before the keydown of the Enter that ended it, and marks that key with 229. */
const isComposing = ({ nativeEvent }: KeyboardEvent) =>
  nativeEvent.isComposing || nativeEvent.keyCode === 229;

/** On a touch screen, focus raises the keyboard, and that has no Shift to make Enter a new line. */
const hasKeyboard = () => !matchMedia("(pointer: coarse)").matches;

function Suggestions({
  id,
  suggestions,
  active,
  onPick,
}: {
  id: string;
  suggestions: Suggestion[];
  active: number;
  onPick: (suggestion: Suggestion) => void;
}) {
  return (
    <div id={id} className="menu suggestions" role="listbox" aria-label={t("Suggestions")}>
      {suggestions.map((suggestion, place) => (
        <button
          type="button"
          key={suggestion.label}
          id={`${id}-${place}`}
          className="option"
          role="option"
          tabIndex={-1}
          aria-selected={place === active}
          ref={place === active ? (option) => void option?.scrollIntoView({ block: "nearest" }) : undefined}
          onClick={() => onPick(suggestion)}
        >
          <span className="mono clip">{suggestion.label}</span>
          <small className="clip grow">{suggestion.detail}</small>
        </button>
      ))}
    </div>
  );
}

export function Composer({
  box,
  workspace,
  placeholder,
  disabled,
  onSend,
  onStop,
  onUndo,
  answers,
  children,
}: Props) {
  const draft = useOutbox((outbox) => outbox.drafts[box] ?? BLANK);
  const steersByDefault = usePreferences((preferences) => preferences.busyEnter === "steer");
  const field = useRef<HTMLTextAreaElement>(null);
  const chooser = useRef<HTMLInputElement>(null);
  const escapedAt = useRef(-Infinity);
  const listId = useId();
  const [uploads, setUploads] = useState(0);
  /** Where suggestions are offered; 0 offers none. */
  const [caret, setCaret] = useState(0);
  const [moved, setMoved] = useState(0);
  const suggestions = useSuggestions(workspace, draft.text.slice(0, caret), box);
  const active = Math.min(moved, suggestions.length - 1);
  const written = draft.text.trim() !== "" || draft.images.length > 0;
  const ready = written && !disabled && uploads === 0;

  useHotkeys("/", () => field.current?.focus(), AS_TYPED);
  useEffect(() => {
    if (hasKeyboard()) field.current?.focus();
  }, []);

  function submit(steer: boolean) {
    if (!ready) return;
    editDraft(box, () => BLANK);
    onSend(draft, steer && onStop !== undefined);
  }

  async function attach(files: File[]) {
    setUploads((count) => count + 1);
    for (const file of files) {
      await uploadImage(file).then(
        (image) => editDraft(box, ({ images }) => ({ images: [...images, image] })),
        reportFailure,
      );
    }
    setUploads((count) => count - 1);
  }

  function complete({ completed }: Suggestion) {
    flushSync(() => editDraft(box, ({ text }) => ({ text: completed + text.slice(caret) })));
    field.current?.focus();
    field.current?.setSelectionRange(completed.length, completed.length);
    setCaret(completed.length);
    setMoved(0);
  }

  function escape(time: number) {
    const isSecond = time - escapedAt.current < SECOND_ESCAPE_MS;
    escapedAt.current = isSecond ? -Infinity : time;
    // The dialog opens after this event, which would otherwise go on to close it.
    if (isSecond && onUndo) setTimeout(onUndo);
  }

  function actionOf({ key, shiftKey, ctrlKey, metaKey, repeat, timeStamp }: KeyboardEvent) {
    const suggestion = suggestions[active];
    if (shiftKey) return undefined;
    if (suggestion) {
      if (key === "ArrowDown") return () => setMoved((active + 1) % suggestions.length);
      if (key === "ArrowUp") return () => setMoved((active || suggestions.length) - 1);
      if (key === "Escape") return () => setCaret(0);
      if (key === "Tab" || (key === "Enter" && suggestion.completed.trim() !== draft.text))
        return () => complete(suggestion);
    }
    if (key === "Enter" && (ctrlKey || metaKey)) return () => submit(!steersByDefault);
    if (key === "Enter" && hasKeyboard()) return () => submit(steersByDefault);
    return key === "Escape" && !repeat ? (onStop ?? (() => escape(timeStamp))) : undefined;
  }

  function take(event: { preventDefault(): void }, { files }: DataTransfer) {
    if (files.length === 0) return;
    event.preventDefault();
    void attach([...files]);
  }

  return (
    <div
      className="composer"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => take(event, event.dataTransfer)}
    >
      {suggestions.length > 0 && (
        <Suggestions id={listId} suggestions={suggestions} active={active} onPick={complete} />
      )}
      <Images
        images={draft.images}
        onRemove={(place) => editDraft(box, ({ images }) => ({ images: images.toSpliced(place, 1) }))}
      />
      <textarea
        ref={field}
        aria-label={t("Message")}
        placeholder={placeholder}
        value={draft.text}
        aria-autocomplete="list"
        aria-controls={active < 0 ? undefined : listId}
        aria-activedescendant={active < 0 ? undefined : `${listId}-${active}`}
        onChange={({ target }) => {
          editDraft(box, () => ({ text: target.value }));
          setCaret(target.selectionStart);
          setMoved(0);
        }}
        onSelect={({ currentTarget }) =>
          setCaret((caret) => (caret === currentTarget.selectionStart ? caret : 0))
        }
        onPaste={(event) => {
          // A spreadsheet copies a picture of its cells along with their text.
          if (!event.clipboardData.getData("text/plain")) take(event, event.clipboardData);
        }}
        onKeyDown={(event) => {
          const action = isComposing(event) ? undefined : actionOf(event);
          if (action) event.preventDefault();
          action?.();
        }}
      />
      <footer>
        <div className="row wrap grow pickers">
          {uploads > 0 ? (
            <Spinner />
          ) : (
            <IconButton
              icon={ImagePlus}
              label={t("Attach images")}
              onClick={() => chooser.current?.click()}
            />
          )}
          <input
            ref={chooser}
            type="file"
            accept="image/*"
            multiple
            hidden
            onChange={({ target }) => {
              void attach([...(target.files ?? [])]);
              target.value = "";
            }}
          />
          {children}
        </div>
        {onStop && written && !answers && (
          <>
            <Button
              kind={steersByDefault ? "primary" : "plain"}
              disabled={!ready}
              title={t("Joins the next step of this turn")}
              onClick={() => submit(true)}
            >
              {t("Steer")}
            </Button>
            <Button
              kind={steersByDefault ? "plain" : "primary"}
              disabled={!ready}
              title={t("Waits for this turn to end")}
              onClick={() => submit(false)}
            >
              {t("Queue")}
            </Button>
          </>
        )}
        {onStop && !(answers && written) ? (
          <IconButton kind="plain" className="stop" icon={Square} label={t("Stop")} onClick={onStop} />
        ) : (
          <IconButton
            kind="primary"
            icon={ArrowUp}
            label={t("Send")}
            disabled={!ready}
            onClick={() => submit(false)}
          />
        )}
      </footer>
    </div>
  );
}
