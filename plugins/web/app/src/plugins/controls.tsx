// What a plugin lets the user do in a session: its panel's fields and buttons, and its keys. Each runs a slash command.
import { nanoid } from "nanoid";
import { useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { act, useAction, useCall } from "../api/calls";
import type { Controls } from "../api/types";
import { EVEN_WHILE_TYPING } from "../shell/Shortcuts";
import { Button } from "../ui/Button";
import { Field, Form } from "../ui/fields";
import { Failure } from "../ui/notices";

export function PanelForm({ session, id, controls }: { session: string; id: string; controls: Controls }) {
  const [values, setValues] = useState<Record<string, string>>({});
  const send = useAction("session/send", (sent) => sent !== "failed" && setValues({}));
  const [first] = controls.buttons;
  if (first === undefined) return null;
  const press = (button: string) =>
    send.mutate({ session, id: nanoid(), text: `/panel ${id} ${JSON.stringify({ button, values })}` });
  return (
    <Form className="stack" onSubmit={() => press(first)}>
      {controls.fields.map(({ name, label, value, options }) => {
        const bound = {
          className: "input",
          value: Object.hasOwn(values, name) ? values[name] : value,
          onChange: (event: { target: { value: string } }) =>
            setValues({ ...values, [name]: event.target.value }),
        };
        return (
          <Field key={name} label={label}>
            {options.length === 0 ? (
              <input {...bound} />
            ) : (
              <select {...bound}>
                {options.map((option) => (
                  <option key={option}>{option}</option>
                ))}
              </select>
            )}
          </Field>
        );
      })}
      <Failure error={send.error} />
      <div className="row wrap">
        {controls.buttons.map((label) => (
          <Button key={label} disabled={send.isPending} onClick={() => press(label)}>
            {label}
          </Button>
        ))}
      </div>
    </Form>
  );
}

function BoundKey({ session, keys, command }: Record<"session" | "keys" | "command", string>) {
  useHotkeys(
    keys,
    () => act("session/send", { session, id: nanoid(), text: `/${command}` }),
    EVEN_WHILE_TYPING,
  );
  return null;
}

/** Of two commands on one key, the first has it. */
export function BoundKeys({ session }: { session: string }) {
  const bindings = useCall("plugin/keys", {}).data ?? [];
  return bindings
    .filter((binding) => bindings.find(({ key }) => key === binding.key) === binding)
    .map(({ key, command }) => <BoundKey key={key} session={session} keys={key} command={command} />);
}
