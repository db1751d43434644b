// A form for a row's config, made from its JSON Schema. What is not a plain value is edited as JSON.
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { call, refetch } from "../api/calls";
import type { RowInfo } from "../api/types";
import { t } from "../i18n";
import { Button } from "../ui/Button";
import { Field, Form } from "../ui/fields";
import { Failure } from "../ui/notices";
import { announce } from "../ui/toasts";
import { mayKillJobs } from "../work/jobs";
import { type Schema, resolved, typeOf } from "./schema";

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const toText = (value: unknown, schema: Schema) =>
  value == null ? "" : typeOf(schema) === "string" ? String(value) : JSON.stringify(value, null, 2);

function toValue(name: string, text: string, schema: Schema): unknown {
  if (text.trim() === "") return null;
  try {
    return typeOf(schema) === "string" ? text : JSON.parse(text);
  } catch (cause) {
    throw new Error(t("{{name}} is not valid JSON: {{error}}", { name, error: String(cause) }), { cause });
  }
}

/** The server merges, so a key that the user took out has to be named, with null. */
function changeFrom(before: unknown, after: unknown): unknown {
  if (!isRecord(before) || !isRecord(after)) return after ?? null;
  return Object.fromEntries(
    Object.keys({ ...before, ...after }).map((key) => [key, changeFrom(before[key], after[key])]),
  );
}

function Input({
  schema,
  text,
  onChange,
}: {
  schema: Schema;
  text: string;
  onChange: (text: string) => void;
}) {
  const placeholder = toText(schema.default, schema);
  const shared = {
    className: "input mono",
    value: text,
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
  };
  const type = typeOf(schema);
  const choices = type === "boolean" ? [true, false] : schema.enum;
  if (choices)
    return (
      <select {...shared}>
        <option value="">
          {t("Default")}
          {placeholder && ` (${placeholder})`}
        </option>
        {choices.map(String).map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    );
  if (type === "integer" || type === "number")
    return <input {...shared} type="number" step="any" placeholder={placeholder} />;
  return <textarea {...shared} spellCheck={false} placeholder={placeholder} />;
}

export function ConfigForm({ row }: { row: RowInfo }) {
  const config = isRecord(row.config) ? row.config : {};
  const schema: Schema = isRecord(row.schema) ? row.schema : {};
  // A script's config has no schema, so it is edited whole.
  const whole = !schema.properties && schema.additionalProperties !== false;
  const fields: Record<string, Schema> = whole
    ? { config: {} }
    : Object.fromEntries(
        Object.entries(schema.properties ?? {}).map(([name, field]) => [name, resolved(field, schema)]),
      );
  const values: Record<string, unknown> = whole ? { config } : config;
  const [edits, setEdits] = useState<Record<string, string>>({});
  const save = useMutation({
    mutationFn: async () => {
      const changes = Object.entries(edits).map(
        ([name, text]) =>
          [
            name,
            changeFrom(values[name], toValue(name, text, fields[name] ?? {}) ?? (whole ? {} : null)),
          ] as const,
      );
      await call("plugin/configure", {
        row: row.id,
        change: whole ? changes[0]?.[1] : Object.fromEntries(changes),
      });
      announce(t("Saved"));
      refetch("plugin/list");
    },
  });
  if (Object.keys(fields).length === 0) return <p className="faint">{t("It has no settings.")}</p>;
  return (
    <Form className="stack config" onSubmit={async () => (await mayKillJobs({})) && save.mutate()}>
      {Object.entries(fields).map(([name, field]) => (
        <Field key={name} label={name} hint={field.description}>
          <Input
            schema={field}
            text={edits[name] ?? toText(values[name], field)}
            onChange={(text) => setEdits({ ...edits, [name]: text })}
          />
        </Field>
      ))}
      <Failure error={save.error} />
      <div>
        <Button type="submit" kind="primary" busy={save.isPending} disabled={Object.keys(edits).length === 0}>
          {t("Save")}
        </Button>
      </div>
    </Form>
  );
}
