// Researches a question with many agents: plan, search in parallel, verify, write up.
//
//     dsh headless --workflow examples/research.js "Why do B-trees suit disks?"

if (typeof args !== "string") throw new Error("give the question after the file's name");

const listOf = (name, items, maxItems) => ({
  type: "object",
  properties: { [name]: { type: "array", items, maxItems } },
  required: [name],
});
const record = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const text = { type: "string" };
const tools = ["web_search", "web_fetch", "read", "glob", "grep"];

phase("Plan");
const plan = await agent(
  `Plan research on this question, as up to five angles that can be looked into separately: ${args}`,
  { label: "plan", tools: [], schema: listOf("angles", text, 5) },
);
if (!plan?.angles.length) throw new Error("the planner gave no angles");

phase("Search");
const search = (angle) =>
  agent(
    `Search for evidence on: ${angle}\nIt is part of the question: ${args}\n` +
      "Give up to four claims, each with the URL or file in which you saw it.",
    { label: angle, tools, schema: listOf("claims", record({ claim: text, source: text }), 4) },
  );
const found = await parallel(plan.angles.map((angle) => () => search(angle)));
const claims = [...new Map(found.flatMap((it) => it?.claims ?? []).map((it) => [it.claim, it])).values()];
log(`${claims.length} claims from ${plan.angles.length} angles`);

phase("Verify");
const checked = await pipeline(
  claims,
  ({ claim, source }) =>
    agent(`Verify this claim by opening its source, and say whether the source supports it.\nClaim: ${claim}\nSource: ${source}`, {
      label: `verify ${source}`,
      tools,
      schema: record({ supported: { type: "boolean" }, reason: text }),
    }),
  (verdict, claim) => (verdict?.supported ? claim : null),
);
const supported = checked.filter(Boolean);
log(`${supported.length} of ${claims.length} claims hold`);
if (!supported.length) throw new Error("no claim could be verified");

phase("Write up");
const report = await agent(
  `Write a short report that answers: ${args}\nUse only these claims, cite the source of each, ` +
    `and say what they leave open.\n${JSON.stringify(supported, null, 1)}`,
  { label: "write up", tools: [] },
);
return report ?? supported;
