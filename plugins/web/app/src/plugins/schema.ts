// The little of JSON Schema that a row's form needs.
export interface Schema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  properties?: Record<string, Schema>;
  additionalProperties?: unknown;
  enum?: unknown[];
  const?: unknown;
  oneOf?: Schema[];
  anyOf?: Schema[];
  allOf?: Schema[];
  $ref?: string;
  $defs?: Record<string, Schema>;
  definitions?: Record<string, Schema>;
}

export const typeOf = ({ type }: Schema) => [type].flat().find((name) => name !== "null");

/** All the values that a field can have, with `undefined` for a branch that is not a fixed one. */
function valuesOf(field: Schema, root: Schema): unknown[] {
  const named = field.$ref && (root.$defs ?? root.definitions)?.[field.$ref.split("/").at(-1) ?? ""];
  const branches = named ? [named] : (field.oneOf ?? field.anyOf ?? field.allOf);
  if (branches) return branches.flatMap((branch) => valuesOf(branch, root));
  return field.enum ?? [field.type === "null" ? null : field.const];
}

/** A field that is one of some words becomes a string with those as its `enum`. */
export function withChoices(field: Schema, root: Schema): Schema {
  const words = valuesOf(field, root).filter((value) => value !== null);
  const isChoice = words.length > 0 && words.every((word) => typeof word === "string");
  return isChoice ? { ...field, type: "string", enum: words } : { ...field, enum: undefined };
}
