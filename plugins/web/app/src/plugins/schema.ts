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

/** What a field can be other than null, with its references followed. */
function formsOf(field: Schema, root: Schema): Schema[] {
  const named = field.$ref && (root.$defs ?? root.definitions)?.[field.$ref.split("/").at(-1) ?? ""];
  const branches = named ? [named] : (field.oneOf ?? field.anyOf ?? field.allOf);
  if (branches) return branches.flatMap((branch) => formsOf(branch, root));
  return field.type === "null" ? [] : [field];
}

/** The field with its type in place. One that is a choice of words has those as its `enum`. */
export function resolved(field: Schema, root: Schema): Schema {
  const forms = formsOf(field, root);
  const words = forms.flatMap((form) => form.enum ?? [form.const]).filter((word) => word !== null);
  if (words.length > 0 && words.every((word) => typeof word === "string"))
    return { ...field, type: "string", enum: words };
  return { ...field, type: forms.length === 1 ? forms[0]?.type : undefined, enum: undefined };
}
