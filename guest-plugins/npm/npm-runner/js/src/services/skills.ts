import type { Context } from "@deepseek-ai/cordis";
import { SkillRegistry } from "@deepseek-ai/dsh-skill";
import { parse } from "../calls.ts";
import { block, call, need, withSignal, type Frame } from "../host.ts";
import type { Loose } from "../native.d.ts";
import { register } from "../registration.ts";
import { coded } from "../report.ts";
import type { Listing, LoadedSkill, Skill } from "../wit.d.ts";

function toSkill({ name, description, whenToUse, invocation, resourceBase, metadata }: Loose): Skill {
  return {
    name,
    description,
    whenToUse,
    ...invocation,
    folder: resourceBase?.path,
    metadata: JSON.stringify(metadata),
  };
}

function toSummary({ name, description, whenToUse, modelInvocable, userInvocable, folder, metadata }: Skill): Loose {
  const origin = { source: "runtime", provider: "dsh", resourceBase: folder && { kind: "directory", path: folder } };
  return {
    name,
    description,
    whenToUse,
    invocation: { modelInvocable, userInvocable },
    ...origin,
    metadata: parse(metadata),
  };
}

/** The reference's own registry collects the plugin's skills, and dsh asks it as one provider. */
export default class Skills extends SkillRegistry {
  constructor(ctx: Context) {
    super(ctx);
    const all = async ({ signal }: Frame, cwd?: string): Promise<Listing> => {
      const { skills, complete } = await super.snapshot({ cwd, signal });
      return { skills: skills.map(toSkill), complete };
    };
    const load = async ({ signal }: Frame, cwd: string | undefined, name: string): Promise<LoadedSkill> => {
      const found = await super.get(name, { cwd, signal });
      if (!found) throw coded("SKILL_NOT_FOUND", `there is no skill ${name}`);
      return { skill: toSkill(found), body: found.content };
    };
    register(ctx, "skill/provider", { all, load }, (cx, callback) =>
      block("skill/registry.add-provider", cx, callback),
    );
  }

  override async snapshot({ cwd, signal }: Loose = {}): Promise<Loose> {
    need("skill/skills", "ctx.skills.list");
    const { skills, complete } = await withSignal(signal, (cx) => call("skill/skills.all", cx, cwd));
    return { skills: skills.map(toSummary), complete };
  }

  override async get(name: string, { cwd, signal }: Loose = {}): Promise<Loose> {
    need("skill/skills", "ctx.skills.get");
    try {
      const { skill, body } = await withSignal(signal, (cx) => call("skill/skills.load", cx, cwd, name));
      return { ...toSummary(skill), content: body };
    } catch (error: Loose) {
      if (error.code === "SKILL_NOT_FOUND") return undefined;
      throw error;
    }
  }
}
