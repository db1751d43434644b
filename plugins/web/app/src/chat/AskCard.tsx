// What an agent is waiting to hear from the user: an approval, answers, or the review of a plan or a plugin.
import "./dock.css";
import { Circle, CircleDot, MessageCircleQuestion, ShieldQuestion, Square, SquareCheck } from "lucide-react";
import { type ReactNode, type Ref, useImperativeHandle, useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { useAction } from "../api/calls";
import type { ApprovalAsked, Approve, Ask, AskBody, QuestionAnswer, Question } from "../api/types";
import { t, term } from "../i18n";
import { ANSWER_KEY, EVEN_WHILE_TYPING } from "../shell/Shortcuts";
import { Code } from "../text/Code";
import { Diff } from "../text/Diff";
import { Markdown } from "../text/Markdown";
import { Button } from "../ui/Button";
import { Form } from "../ui/fields";
import { Badge, Failure } from "../ui/notices";

/** Spells out what cannot be seen or would reorder the text, so that what is allowed is what was read. */
const visible = (text: string) =>
  text.replace(
    /(?![\n\t]|\r\n)[\p{C}\p{Zl}\p{Zp}]/gu,
    (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`,
  );

export const subjectOf = ({ subject }: ApprovalAsked) =>
  visible("command" in subject ? subject.command : "host" in subject ? subject.host : subject.path);

export const reviewsPlugin = (question: Question) => question.id === "plugin";

/** The keys need a modifier, so a card that appears while the user types is not answered by accident. */
function useNumberKeys(choose: (place: number) => void) {
  const keys = Array.from({ length: 9 }, (_, place) => `${ANSWER_KEY}+${place + 1}`);
  useHotkeys(keys, (event, { keys }) => event.repeat || choose(Number(keys?.[0]) - 1), EVEN_WHILE_TYPING);
}

function Approval({
  id,
  body: { asked, rule, diff },
  from,
}: {
  id: string;
  body: Extract<AskBody, { type: "approval" }>;
  from: ReactNode;
}) {
  const approve = useAction("ask/approve");
  const [instead, setInstead] = useState("");
  const verdicts: [Approve["verdict"], string][] = [
    ["once", t("Allow once")],
    ["no", t("Refuse")],
  ];
  if (rule) verdicts.push(["session", t("Allow for this session")], ["always", t("Always allow")]);
  const decide = (verdict?: Approve["verdict"]) =>
    verdict &&
    approve.mutate({ ask: id, verdict, instead: verdict === "no" ? instead.trim() || null : null });
  useNumberKeys((place) => decide(verdicts[place]?.[0]));
  const tool = asked.toolName;
  const wants = {
    network: t("{{tool}} asks to use the network", { tool }),
    "workspace-write": t("{{tool}} asks to write in the workspace", { tool }),
    "danger-full-access": t("{{tool}} asks for full access, outside the sandbox", { tool }),
  };
  return (
    <Form className="ask" aria-label={t("Approval")} onSubmit={() => instead.trim() && decide("no")}>
      <header className="row">
        <ShieldQuestion /> <h3 className="grow">{wants[asked.wanted]}</h3> {from}
      </header>
      <div className="stack">
        {asked.reason && <p className="plain">{visible(asked.reason)}</p>}
        {diff ? (
          <Diff patch={visible(diff)} path={subjectOf(asked)} titled />
        ) : (
          <Code whole text={subjectOf(asked)} language={"command" in asked.subject ? "bash" : undefined} />
        )}
        <small className="faint">
          {t("In {{folder}}.", { folder: asked.cwd })}{" "}
          {rule && t("A lasting answer covers {{rule}}.", { rule: term(visible(rule)) })}
        </small>
        <Failure error={approve.error} />
      </div>
      <footer className="row wrap">
        {verdicts.map(([verdict, label], place) => (
          <Button
            key={verdict}
            kind={place === 0 ? "primary" : "plain"}
            title={`${ANSWER_KEY} ${place + 1}`}
            disabled={approve.isPending}
            onClick={() => decide(verdict)}
          >
            {label}
          </Button>
        ))}
        <input
          className="input grow"
          aria-label={t("Or say what to do instead")}
          placeholder={t("Or say what to do instead")}
          value={instead}
          onChange={(event) => setInstead(event.target.value)}
        />
      </footer>
    </Form>
  );
}

/** Answers the question in view with words that were typed elsewhere. */
export type AnswerWith = (words: string) => void;

interface QuestionsProps {
  id: string;
  questions: Question[];
  from: ReactNode;
  ref?: Ref<AnswerWith>;
}

function Questions({ id, questions, from, ref }: QuestionsProps) {
  const submit = useAction("ask/answer");
  const [place, setPlace] = useState(0);
  const [answers, setAnswers] = useState<QuestionAnswer[]>(questions.map(({ id }) => ({ id, selected: [] })));
  const [question, answer] = [questions[place], answers[place]];
  const options = question?.options ?? [];
  const many = question?.multi_select;
  const last = place === questions.length - 1;
  const proceed = (answers: QuestionAnswer[]) =>
    last ? submit.mutate({ ask: id, answers }) : setPlace(place + 1);

  // A single choice is an option or the user's words. Only the harness takes a remark along with one.
  const isEither = !many && !question?.detail;

  function write(words: string) {
    const selected = isEither ? [] : (answer?.selected ?? []);
    const changed = answer ? answers.with(place, { ...answer, selected, custom: words || null }) : answers;
    setAnswers(changed);
    return changed;
  }
  useImperativeHandle(ref, () => (words) => proceed(write(words)));

  function pick(label?: string) {
    if (!answer || label === undefined) return;
    const others = answer.selected.filter((chosen) => chosen !== label);
    const selected = !many ? [label] : others.length < answer.selected.length ? others : [...others, label];
    const changed = answers.with(place, { ...answer, selected, custom: isEither ? null : answer.custom });
    setAnswers(changed);
    if (!many) proceed(changed);
  }
  useNumberKeys((number) => pick(options[number]?.label));

  if (!question || !answer) return null;
  const [Off, On] = many ? [Square, SquareCheck] : [Circle, CircleDot];
  const isPlugin = reviewsPlugin(question);
  // Only the harness asks with a detail. A model's words are never translated.
  const worded = (words: string) => (question.detail ? term(words) : words);
  const ownWords = options.length > 0 ? t("Or answer in your own words") : t("Your answer");
  return (
    <Form className="ask" aria-label={t("Question")} onSubmit={() => proceed(answers)}>
      <header className="row">
        <MessageCircleQuestion /> <h3 className="grow plain">{worded(question.question)}</h3>
        {question.header && <Badge>{worded(question.header)}</Badge>}
        {questions.length > 1 && (
          <span className="faint figure">
            {place + 1} / {questions.length}
          </span>
        )}
        {from}
      </header>
      {question.detail && (
        <div className="stack detail" data-from-end={isPlugin}>
          <Markdown text={isPlugin ? visible(question.detail) : question.detail} />
        </div>
      )}
      <div className="choices">
        {options.map(({ label, description }, number) => (
          <button
            type="button"
            key={label}
            className="option"
            aria-pressed={answer.selected.includes(label)}
            disabled={submit.isPending}
            onClick={() => pick(label)}
          >
            {answer.selected.includes(label) ? <On /> : <Off />}
            <span className="grow">
              {worded(label)}
              {description && <small>{description}</small>}
            </span>
            {number < 9 && (
              <kbd className="wide-only" aria-hidden>
                {ANSWER_KEY} {number + 1}
              </kbd>
            )}
          </button>
        ))}
        <Failure error={submit.error} />
      </div>
      <footer className="row">
        {place > 0 && <Button onClick={() => setPlace(place - 1)}>{t("Back")}</Button>}
        <input
          className="input grow"
          aria-label={ownWords}
          placeholder={ownWords}
          value={answer.custom ?? ""}
          onChange={(event) => write(event.target.value)}
        />
        <Button
          type="submit"
          kind="primary"
          disabled={submit.isPending || (answer.selected.length === 0 && !answer.custom?.trim())}
        >
          {last ? t("Answer") : t("Next")}
        </Button>
      </footer>
    </Form>
  );
}

export function AskCard({
  ask: { id, label, body },
  others,
  ref,
}: {
  ask: Ask;
  others: number;
  ref?: Ref<AnswerWith>;
}) {
  const from = (
    <>
      {label && <Badge tone="accent">{label}</Badge>}
      {others > 0 && <Badge tone="warn">{t("{{n}} more", { n: others })}</Badge>}
    </>
  );
  return body.type === "approval" ? (
    <Approval id={id} body={body} from={from} />
  ) : (
    <Questions id={id} questions={body.questions} from={from} ref={ref} />
  );
}
