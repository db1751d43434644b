// Where the work stands: the goal, the todos, and the subagents and jobs that are running.
import { Bot, Circle, CircleCheck, CircleDot, ListTodo, Pause, Play, Target, X } from "lucide-react";
import { Link } from "wouter";
import type { ChatStatus, Todo } from "../api/types";
import { send } from "../composer/outbox";
import { t, term } from "../i18n";
import { chatPath, memberOf } from "../shell/routes";
import { IconButton } from "../ui/Button";
import { Fold } from "../ui/Fold";
import { Badge } from "../ui/notices";
import { Job } from "../work/jobs";

const marks = { pending: Circle, in_progress: CircleDot, completed: CircleCheck };
const goalTones = { active: "accent", paused: "neutral", blocked: "warn", complete: "good" } as const;

export function Todos({ todos }: { todos: Todo[] }) {
  return (
    <ul className="todos">
      {todos.map(({ content, status }, place) => {
        const Mark = marks[status];
        return (
          <li key={place} className="row" data-todo={status}>
            <Mark aria-label={term(status)} /> {content}
          </li>
        );
      })}
    </ul>
  );
}

export function Progress({
  session,
  chat,
  writable,
}: {
  session: string;
  chat: ChatStatus;
  writable: boolean;
}) {
  const { goal, todos, subagents, jobs } = chat;
  const done = todos.filter((todo) => todo.status === "completed").length;
  const current =
    todos.find((todo) => todo.status === "in_progress") ?? todos.find((todo) => todo.status === "pending");
  const command = (verb: string) => () => send({ session, text: `/goal ${verb}` });
  return (
    <div className="progress card">
      {goal && (
        <div className="row">
          <Target />
          <span className="clip grow" title={goal.blockedReason ?? goal.objective}>
            {goal.objective}
          </span>
          <span className="faint figure wide-only">
            {t("round {{n}} of {{most}}", { n: chat.goalRounds, most: goal.maxGoalRounds })}
          </span>
          <Badge tone={goalTones[goal.phase]}>{term(goal.phase)}</Badge>
          {writable && goal.phase === "active" && (
            <IconButton icon={Pause} label={t("Pause the goal")} onClick={command("pause")} />
          )}
          {writable && (goal.phase === "paused" || goal.phase === "blocked") && (
            <IconButton icon={Play} label={t("Resume the goal")} onClick={command("resume")} />
          )}
          {writable && <IconButton icon={X} label={t("Clear the goal")} onClick={command("clear")} />}
        </div>
      )}
      {current && (
        <Fold
          summary={
            <>
              <ListTodo />
              <span className="clip grow">{current.content}</span>
              <meter aria-label={t("Todos")} value={done} max={todos.length} />
              <span className="faint figure">
                {done} / {todos.length}
              </span>
            </>
          }
        >
          <Todos todos={todos} />
        </Fold>
      )}
      {subagents.length + jobs.length > 0 && (
        <div className="row wrap workers">
          {subagents.map(({ member, label }) => (
            <Link key={member} className="row" to={chatPath(memberOf(session, member))}>
              <Bot /> <span className="clip">{label}</span>
            </Link>
          ))}
          {jobs.map((job) => (
            <Job key={job.id} session={session} job={job} writable={writable} />
          ))}
        </div>
      )}
    </div>
  );
}
