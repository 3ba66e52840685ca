// Made by dsh from the WIT of its remote services.
export interface Methods {
  "approval.permissions/all": {
    args: Record<string, never>;
    result: {id: string; permission: {kind: string; subject: string}; project: string; session?: string | null; extra?: string | null}[];
  };
  "approval.permissions/forget": {
    args: {id: string};
    result: null;
  };
  "approval.permissions/granted": {
    args: {agent: string};
    result: {kind: string; subject: string}[];
  };
  "approval.permissions/request": {
    args: {question: {agent: string; toolName: string; callId?: string | null; reason?: string | null; detail?: string | null; extra?: string | null}; permission: {kind: string; subject: string}};
    result: "allowed-once" | "rejected" | "cancelled" | "unavailable";
  };
  "commands/all": {
    args: {agent: string};
    result: {name: string; description: string; inputHint?: string | null; hidesInput: boolean; extra?: string | null}[];
  };
  "commands/common": {
    args: Record<string, never>;
    result: {name: string; description: string; inputHint?: string | null; hidesInput: boolean; extra?: string | null}[];
  };
  "commands/execute": {
    args: {agent: string; line: string};
    result: {text: string; sourceSeq?: number | null; extra?: string | null} | null;
  };
  "commands/executeWith": {
    args: {agent: string; line: string; attachments: ({text: string} | {reasoning: string} | {toolCall: {id: string; name: string; arguments: string}} | {toolResult: {callId: string; content: ({text: string} | {image: {attachmentId: string; mediaType: string; bytes: number; width: number; height: number; name?: string | null; extra?: string | null}} | {other: {kind: string; data: string}})[]; isError: boolean}} | {image: {attachmentId: string; mediaType: string; bytes: number; width: number; height: number; name?: string | null; extra?: string | null}} | {other: {kind: string; data: string}})[]};
    result: {text: string; sourceSeq?: number | null; extra?: string | null} | null;
  };
  "goal.goals/create": {
    args: {agent: string; terms: {objective?: string | null; maxRounds?: number | null; extra?: string | null}};
    result: {id: string; revision: number; objective: string; phase: "active" | "paused" | {blocked: {code: string; message: string}} | "complete"; maxRounds: number; roundsStarted: number; armed: boolean; extra?: string | null};
  };
  "goal.goals/current": {
    args: {agent: string};
    result: {id: string; revision: number; objective: string; phase: "active" | "paused" | {blocked: {code: string; message: string}} | "complete"; maxRounds: number; roundsStarted: number; armed: boolean; extra?: string | null} | null;
  };
  "goal.goals/update": {
    args: {agent: string; id: string; revision: number; change: {edit: {objective?: string | null; maxRounds?: number | null; extra?: string | null}} | "pause" | "resume" | "complete" | {block: {code: string; message: string}} | "clear"};
    result: {id: string; revision: number; objective: string; phase: "active" | "paused" | {blocked: {code: string; message: string}} | "complete"; maxRounds: number; roundsStarted: number; armed: boolean; extra?: string | null} | null;
  };
  "jobs/all": {
    args: {agent: string};
    result: {id: string; spec: {agent: string; kind: string; label: string; awaited: boolean; extra?: string | null}; status: "running" | "stopping" | {ended: "completed" | "killed" | "failed"}; detail?: string | null; startedAt: number; finishedAt?: number | null; reported: boolean; extra?: string | null}[];
  };
  "jobs/kill": {
    args: {agent: string; id: string};
    result: {id: string; spec: {agent: string; kind: string; label: string; awaited: boolean; extra?: string | null}; status: "running" | "stopping" | {ended: "completed" | "killed" | "failed"}; detail?: string | null; startedAt: number; finishedAt?: number | null; reported: boolean; extra?: string | null};
  };
  "jobs/read": {
    args: {agent: string; id: string};
    result: {text: string; job: {id: string; spec: {agent: string; kind: string; label: string; awaited: boolean; extra?: string | null}; status: "running" | "stopping" | {ended: "completed" | "killed" | "failed"}; detail?: string | null; startedAt: number; finishedAt?: number | null; reported: boolean; extra?: string | null}};
  };
  "jobs/wait": {
    args: {agent: string; id: string; timeoutMs: number};
    result: {id: string; spec: {agent: string; kind: string; label: string; awaited: boolean; extra?: string | null}; status: "running" | "stopping" | {ended: "completed" | "killed" | "failed"}; detail?: string | null; startedAt: number; finishedAt?: number | null; reported: boolean; extra?: string | null};
  };
  "llm/describe": {
    args: {config: {provider: string; model: string; reasoningEffort?: string | null; temperature?: number | null; maxTokens?: number | null; stop: string[]; extra?: string | null}};
    result: {config: {provider: string; model: string; reasoningEffort?: string | null; temperature?: number | null; maxTokens?: number | null; stop: string[]; extra?: string | null}; contextWindow?: number | null; takesImages: boolean; retryPolicy?: string | null; extra?: string | null};
  };
  "llm/providers": {
    args: Record<string, never>;
    result: {name: string; models: string[]; extra?: string | null}[];
  };
  "preset.presets/all": {
    args: Record<string, never>;
    result: {id: string; name?: string | null; description?: string | null; folder?: string | null; broken?: string | null; isDefault: boolean; extra?: string | null}[];
  };
  "preset.presets/of": {
    args: {agent: string};
    result: string;
  };
  "preset.presets/select": {
    args: {agent: string; id: string};
    result: null;
  };
  "sandbox.presets/all": {
    args: Record<string, never>;
    result: {presets: {name: string; mode: "read-only" | "workspace-write" | "danger-full-access"; extra?: string | null}[]; defaultMode: "read-only" | "workspace-write" | "danger-full-access"; defaultPreset?: string | null; isFromFlag: boolean; extra?: string | null};
  };
  "settings.store/mutate": {
    args: {namespace: string; edits: {path: string[]; value?: string | null}[]; expected?: string | null};
    result: {namespace: string; value: string; revision: string; extra?: string | null};
  };
  "settings.store/replace": {
    args: {namespace: string; value: string; expected?: string | null};
    result: {namespace: string; value: string; revision: string; extra?: string | null};
  };
  "settings.store/update": {
    args: {namespace: string; patch: string; expected?: string | null};
    result: {namespace: string; value: string; revision: string; extra?: string | null};
  };
  "settings/all": {
    args: Record<string, never>;
    result: {namespace: string; value: string; revision: string; extra?: string | null}[];
  };
  "settings/get": {
    args: {namespace: string};
    result: {namespace: string; value: string; revision: string; extra?: string | null};
  };
  "skill.skills/all": {
    args: {cwd?: string | null};
    result: {skills: {name: string; description: string; whenToUse?: string | null; modelInvocable: boolean; userInvocable: boolean; folder?: string | null; metadata?: string | null; extra?: string | null}[]; complete: boolean; extra?: string | null};
  };
  "skill.skills/load": {
    args: {cwd?: string | null; name: string};
    result: {skill: {name: string; description: string; whenToUse?: string | null; modelInvocable: boolean; userInvocable: boolean; folder?: string | null; metadata?: string | null; extra?: string | null}; body: string};
  };
  "ui.operator/beginLogin": {
    args: {row: string};
    result: string;
  };
  "ui.operator/finishLogin": {
    args: {row: string};
    result: null;
  };
  "ui.operator/givenFlags": {
    args: Record<string, never>;
    result: {provider?: string | null; model?: string | null; effort?: string | null; baseUrl?: string | null; apiKeyEnv?: string | null; permission?: string | null; preset?: string | null; address: string; trustedHosts: string[]; opensBrowser: boolean; batch?: {tasks: string; out: string; jobs: number; shard: number; shards: number; keepsWorkspaces: boolean; limits: {steps?: number | null; tokens?: number | null; milliseconds?: number | null}; extra?: string | null} | null; extra?: string | null} | null;
  };
  "ui.operator/inspect": {
    args: Record<string, never>;
    result: {rows: {id: string; plugin: string; description?: string | null; optional: boolean; state: "disabled" | "pending" | "loading" | "active" | "unloading" | "failed"; trouble?: string | null; grants: string; effects: string[]; startedAt: number; memoryBytes: number; calls: number; callMicroseconds: number; slowestMicroseconds: number; denials: {time: number; capability: string; subject: string}[]; extra?: string | null}[]; links: {source: string; target: string; isEvent: boolean; name: string}[]; extra?: string | null};
  };
  "ui.operator/inspectConfiguration": {
    args: Record<string, never>;
    result: {trouble?: string | null; sections: {namespace: string; row: string; config?: string | null; waitsForStart: boolean; extra?: string | null}[]; extra?: string | null};
  };
  "ui.operator/keys": {
    args: Record<string, never>;
    result: {name: string; source?: string | null; isStored: boolean; extra?: string | null}[];
  };
  "ui.operator/logOut": {
    args: {row: string};
    result: null;
  };
  "ui.operator/mcpServers": {
    args: Record<string, never>;
    result: {row: string; target?: string | null; state: "disabled" | "connecting" | "connected" | "needs-login" | "down"; trouble?: string | null; login: "unsupported" | "logged-out" | "logged-in"; tools: string[]; extra?: string | null}[];
  };
  "ui.operator/reload": {
    args: {row: string};
    result: null;
  };
  "ui.operator/saveDisabled": {
    args: {row: string; disabled: boolean};
    result: null;
  };
  "ui.operator/setDisabled": {
    args: {row: string; disabled: boolean};
    result: null;
  };
  "ui.operator/setKey": {
    args: {name: string; value?: string | null};
    result: null;
  };
  "ui.operator/submitLogin": {
    args: {row: string; address: string};
    result: null;
  };
  "ui.output/watch": {
    args: {session: string; callId: string; seen: number};
    result: {revision: number; text: string; isCut: boolean; extra?: string | null};
  };
  "ui.panels/all": {
    args: Record<string, never>;
    result: {row: string; title: string; extra?: string | null}[];
  };
  "ui.panels/show": {
    args: {row: string; action?: {name: string; values: string} | null};
    result: string;
  };
  "ui.prompts/allowFor": {
    args: {id: number; duration: "session" | "project"};
    result: null;
  };
  "ui.prompts/decide": {
    args: {id: number; allows: boolean};
    result: null;
  };
  "ui.prompts/fill": {
    args: {id: number; answers?: {id: string; selected: string[]; custom?: string | null}[] | null};
    result: null;
  };
  "ui.prompts/refuse": {
    args: {id: number; reason: string};
    result: null;
  };
  "ui.prompts/watch": {
    args: {seen: number};
    result: {revision: number; approvals: {id: number; question: {agent: string; toolName: string; callId?: string | null; reason?: string | null; detail?: string | null; extra?: string | null}}[]; forms: {id: number; form: {agent: string; questions: {id: string; header?: string | null; text: string; detail?: string | null; choices: {label: string; description?: string | null}[]; multiSelect: boolean; extra?: string | null}[]; extra?: string | null}}[]; extra?: string | null};
  };
  "ui.sessions/addWorkspace": {
    args: {folder: string};
    result: string;
  };
  "ui.sessions/cancel": {
    args: {session: string};
    result: null;
  };
  "ui.sessions/close": {
    args: {session: string};
    result: null;
  };
  "ui.sessions/create": {
    args: {cwd: string; preset?: string | null};
    result: string;
  };
  "ui.sessions/defaultModel": {
    args: Record<string, never>;
    result: {provider: string; model: string; reasoningEffort?: string | null; temperature?: number | null; maxTokens?: number | null; stop: string[]; extra?: string | null};
  };
  "ui.sessions/findFiles": {
    args: {cwd: string; text: string};
    result: string[];
  };
  "ui.sessions/follow": {
    args: {session: string; start?: number | null};
    result: {lines: string; next: number; notices: string[]; extra?: string | null};
  };
  "ui.sessions/fork": {
    args: {session: string; turn?: number | null};
    result: string;
  };
  "ui.sessions/forkInto": {
    args: {session: string; turn?: number | null; cwd: string};
    result: string;
  };
  "ui.sessions/image": {
    args: {id: string};
    result: string;
  };
  "ui.sessions/remove": {
    args: {session: string};
    result: null;
  };
  "ui.sessions/removeWorkspace": {
    args: {folder: string};
    result: null;
  };
  "ui.sessions/rename": {
    args: {session: string; title: string};
    result: null;
  };
  "ui.sessions/resume": {
    args: {session: string};
    result: null;
  };
  "ui.sessions/search": {
    args: {text: string};
    result: {session: string; text: string; extra?: string | null}[];
  };
  "ui.sessions/send": {
    args: {session: string; text: string; images: {name: string; base64: string}[]; steers: boolean};
    result: null;
  };
  "ui.sessions/setArchived": {
    args: {session: string; isArchived: boolean};
    result: null;
  };
  "ui.sessions/setMode": {
    args: {session: string; mode: string};
    result: null;
  };
  "ui.sessions/setModel": {
    args: {session: string; provider: string; model: string; effort?: string | null};
    result: null;
  };
  "ui.sessions/spent": {
    args: {session: string};
    result: {requests: number; inputTokens: number; cachedTokens: number; outputTokens: number; costUsd?: number | null; extra?: string | null};
  };
  "ui.sessions/start": {
    args: {draft: {cwd: string; preset?: string | null; model?: {provider: string; model: string; reasoningEffort?: string | null; temperature?: number | null; maxTokens?: number | null; stop: string[]; extra?: string | null} | null; mode?: string | null; extra?: string | null}; text: string; images: {name: string; base64: string}[]};
    result: string;
  };
  "ui.sessions/stopOne": {
    args: {session: string; id: string};
    result: null;
  };
  "ui.sessions/watch": {
    args: {seen: number};
    result: {revision: number; workspaces: string[]; sessions: {id: string; title?: string | null; cwd?: string | null; modifiedAt: number; parent?: string | null; isArchived: boolean; isRunning: boolean; model?: {provider: string; model: string; reasoningEffort?: string | null; temperature?: number | null; maxTokens?: number | null; stop: string[]; extra?: string | null} | null; extra?: string | null}[]; extra?: string | null};
  };
  "ui.sessions/withdraw": {
    args: {session: string; messageId: string; steers: boolean};
    result: null;
  };
  "ui.sessions/writeOut": {
    args: {session: string; format: "markdown" | "html" | "jsonl"};
    result: string;
  };
}
