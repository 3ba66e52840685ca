//! The `cordis_*` tools: the model writes tools for itself, which run in the JavaScript engine.

mod instance;
mod store;

use dsh_sdk::code::bindings;
use dsh_sdk::prelude::*;
use dsh_sdk::tools::{self, Call, Output, Tool, catalog};
use instance::Instance;
use serde_json::{Value, json};
use store::{Store, Version};

const API: &str = "`code.host` is TypeScript that runs once, when the plugin starts. It adds a tool with \
    `ctx.tool({name, description, parameters}, async (args, tools) => result)`, where `parameters` is a JSON Schema \
    and the result is text or JSON. Inside that function, `await tools.name(args)` calls any other tool of the \
    session. Variables keep their values between calls. There are no modules, files, network or timers.";

struct ToolCordis;
export!(ToolCordis: tools::tool, bindings);

#[derive(Serialize, JsonSchema)]
struct Json(Value);

impl Output for Json {
    fn render(&self) -> String {
        self.0.to_string()
    }
}

impl Plugin for ToolCordis {
    type Config = NoConfig;

    async fn apply(cx: Context, _: NoConfig) -> Result<()> {
        Store::default().install();
        let reader = |name, description: &str| Tool::new(name, description).read_only();
        let description = "List what cordis_inspect_query can be asked. Start here before you write a plugin.";
        reader("cordis_inspect_list", description).register(&cx, list).await?;
        let description = "Look up what a plugin of yours can use. It answers only what cordis_inspect_list names.";
        reader("cordis_inspect_query", description).register(&cx, query).await?;
        let description = "Show your plugins and their ids, or with both ids a version's code, before you revise it.";
        reader("cordis_inspect_self", description).register(&cx, inspect).await?;
        let description = "Store a version of a plugin of your own, for a tool that you lack and would call often. \
            It does nothing until cordis_run, and lasts only for this run.";
        Tool::new("cordis_define", format!("{description} {API}")).register(&cx, define).await?;
        let description = "Start a version. Its tools are there from your next step. If its code throws or a tool's \
            name is taken, the call fails and the running version stays.";
        Tool::new("cordis_run", description).register(&cx, run).await?;
        let description = "Stop a plugin and take its tools away. Its versions stay, for cordis_run.";
        Tool::new("cordis_stop", description).register(&cx, stop).await?;
        let description = "Stop a plugin and delete all of its versions for good, such as to make room for another.";
        Tool::new("cordis_undefine", description).register(&cx, undefine).await
    }
}

impl bindings::Guest for ToolCordis {
    async fn call(via: &Callback, cx: &Context, name: String, arguments: String) -> Result<String> {
        via.target::<Instance>()?.serve(cx, &name, serde_json::from_str(&arguments)?).await
    }
}

async fn list(_: &Context, _: &Call, _: NoConfig) -> Result<Json> {
    Ok(Json(json!([
        {"platform": "host", "provider": "builtins", "methods": {"list": "What plugin code can use."}},
        {"platform": "host", "provider": "tools", "methods": {
            "list": "The tools' names and descriptions.",
            "describe": "One tool's schemas. Input: {name}.",
        }},
    ])))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Platform {
    Host,
    Client,
}

#[derive(Deserialize, JsonSchema)]
struct QueryArguments {
    platform: Platform,
    provider: String,
    method: String,
    #[serde(default)]
    input: Value,
}

async fn query(
    cx: &Context,
    _: &Call,
    QueryArguments { platform, provider, method, input }: QueryArguments,
) -> Result<Json> {
    let tools = catalog::definitions(cx).await?;
    let unknown = |what| Error::new("INVALID_ARGS", format!("there is no such {what}; see cordis_inspect_list"));
    Ok(Json(match (platform, provider.as_str(), method.as_str()) {
        (Platform::Host, "builtins", "list") => API.into(),
        (Platform::Host, "tools", "list") => tools.iter().map(|tool| (&tool.name, tool.description.as_str())).collect(),
        (Platform::Host, "tools", "describe") => {
            let tool = tools.iter().find(|tool| input["name"] == *tool.name).ok_or_else(|| unknown("tool"))?;
            let [parameters, output] =
                [&tool.parameters, &tool.output].map(|schema| serde_json::from_str::<Value>(schema));
            json!({"name": tool.name, "description": tool.description, "parameters": parameters?, "output": output?})
        }
        _ => return Err(unknown("query")),
    }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct InspectArguments {
    plugin_id: Option<String>,
    package_id: Option<String>,
}

async fn inspect(
    _: &Context,
    call: &Call,
    InspectArguments { plugin_id, package_id }: InspectArguments,
) -> Result<Json> {
    let (store, agent) = (Store::get(), call.agent()?);
    Ok(Json(match (plugin_id, package_id) {
        (Some(id), Some(version)) => store.find(agent, &id)?.version(&version)?,
        (Some(id), None) => store.find(agent, &id)?.summary(&id),
        (None, _) => store.plugins_of(agent).iter().map(|(id, plugin)| plugin.summary(id)).collect(),
    }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Target {
    New { id_prefix: String },
    Existing { plugin_id: String },
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Code {
    host: String,
}

#[derive(Deserialize, JsonSchema)]
struct DefineArguments {
    plugin: Target,
    name: String,
    /// One sentence, for the user.
    purpose: String,
    code: Code,
}

async fn define(
    cx: &Context,
    call: &Call,
    DefineArguments { plugin, name, purpose, code }: DefineArguments,
) -> Result<Json> {
    let (store, agent) = (Store::get(), call.agent()?);
    store::check_code(cx, &code.host).await?;
    let id = match plugin {
        Target::New { id_prefix } => store.create(agent, &id_prefix)?,
        Target::Existing { plugin_id } => plugin_id,
    };
    let version = store.find(agent, &id)?.add(Version { name, purpose, code: code.host, diagnostics: None })?;
    Ok(Json(json!({"pluginId": id, "packageId": version})))
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Run,
    Update,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RunArguments {
    plugin_id: String,
    package_id: String,
    /// `update` replaces the version that is running, if this one starts.
    mode: Mode,
}

async fn run(cx: &Context, call: &Call, RunArguments { plugin_id, package_id, mode }: RunArguments) -> Result<Json> {
    let plugin = Store::get().find(call.agent()?, &plugin_id)?;
    plugin.run(cx, &package_id, mode == Mode::Update).await?;
    Ok(Json(plugin.summary(&plugin_id)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct PluginIdArguments {
    plugin_id: String,
}

async fn stop(_: &Context, call: &Call, PluginIdArguments { plugin_id }: PluginIdArguments) -> Result<Json> {
    let plugin = Store::get().find(call.agent()?, &plugin_id)?;
    plugin.stop().await;
    Ok(Json(plugin.summary(&plugin_id)))
}

async fn undefine(_: &Context, call: &Call, PluginIdArguments { plugin_id }: PluginIdArguments) -> Result<Json> {
    Store::get().find(call.agent()?, &plugin_id)?.stop().await;
    Store::get().remove(&plugin_id);
    Ok(Json(json!({"pluginId": plugin_id, "deleted": true})))
}
