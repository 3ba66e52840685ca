// A workflow script. lib.rs builds its `args` and defines the types of what it returns.
const { objective, maxRounds, maxChars, schema } = args;

const roundPrompt = (round, previous) => `\
You are round ${round} of at most ${maxRounds} that work on the objective below, one after another. You have none of \
the earlier rounds' conversation: the workspace is what counts, so look at it before you trust their report. Make real \
progress, check it, and leave the workspace fit for the next round. Do not call ralph.

End with a report of under ${maxChars} characters. Its status is one of:
- continue: work is left. List the next steps.
- complete: the whole objective is met. Give evidence, and no next steps.
- blocked: you need a person or an outside change. Name the blocker, which otherwise stays empty.

Objective:
${objective}

Previous report:
${previous ? JSON.stringify(previous) : "None; this is the first round."}`;

function findFault(report) {
  if (report === null) return "failed before it gave a report";
  const { status, summary, evidence, nextSteps, blocker } = report;
  const has = (...texts) => texts.some((text) => text.trim() !== "");
  if (JSON.stringify(report).length > maxChars) return `gave a report of over ${maxChars} characters`;
  if (!has(summary)) return "gave a report without a summary";
  if (status === "continue" && !has(...nextSteps)) return "said to continue, but gave no next steps";
  if (status === "complete" && !has(...evidence)) return "claimed to be complete, but gave no evidence";
  if (status === "complete" && has(...nextSteps)) return "claimed to be complete, but gave next steps";
  if (status === "blocked" && !has(blocker)) return "said that it was blocked, but named no blocker";
  if (status !== "blocked" && has(blocker)) return "named a blocker, but did not say that it was blocked";
}

let previous = null;
for (let round = 1; round <= maxRounds; round++) {
  const report = await agent(roundPrompt(round, previous), { label: `Ralph round ${round}`, schema });
  const fault = findFault(report);
  if (fault) return { fault, previous };
  if (report.status !== "continue") return { status: report.status, roundsStarted: round, report };
  previous = report;
}
return { status: "budget-limited", roundsStarted: maxRounds, report: previous };
