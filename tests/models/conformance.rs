//! One suite, run on every provider row against a server with that provider's rules.

use super::*;
use crate::support::model::Kind;

#[derive(Clone, Copy)]
struct Row {
    model: &'static str,
    dialect: Dialect,
    /// Whether the text of reasoning must come back.
    returns_reasoning: bool,
    sees_images: bool,
    patch: &'static str,
}

macro_rules! rows {
    ($($name:ident: $model:literal, $dialect:ident $(, $field:ident: $value:expr)*;)*) => {
        const MODELS: &[&str] = &[$($model),*];
        $(mod $name {
            use super::*;

            const USUAL: Row = Row {
                model: $model,
                dialect: Dialect::$dialect,
                returns_reasoning: true,
                sees_images: true,
                patch: "",
            };
            const ROW: Row = Row { $($field: $value,)* ..USUAL };

            #[test]
            fn holds_a_conversation_through_resume_fork_and_switch() {
                conversation(ROW);
            }

            #[test]
            fn meets_each_class_of_error_as_it_should() {
                errors(ROW);
            }
        })*
    };
}

rows! {
    deepseek: "deepseek/deepseek-flash", DeepSeek;
    deepseek_official: "deepseek-official/deepseek-v4-pro", DeepSeek, sees_images: false;
    deepseek_on_chat: "deepseek/deepseek-flash", DeepSeek,
        patch: "- {id: llm-deepseek, config: {api: openai-completions}}";
    anthropic: "anthropic/claude-sonnet-5-5", Anthropic;
    anthropic_with_a_budget: "anthropic/claude-haiku-4-5", Anthropic;
    openai: "openai/gpt-6.2-sol", OpenAi;
    gemini: "gemini/gemini-3.8-flash", Gemini, returns_reasoning: false;
    zai: "zai/glm-5.3", Zai, sees_images: false;
    openrouter: "openrouter/anthropic/claude-sonnet-5.6", OpenRouter;
    groq: "groq/openai/gpt-oss-120b", Groq, returns_reasoning: false, sees_images: false;
    mistral: "mistral/mistral-medium-latest", Mistral;
    azure: "azure/my-deployment", Azure;
    bedrock: "bedrock/global.anthropic.claude-sonnet-5-5", Bedrock;
    vertex: "vertex/claude-opus-5-5", Vertex;
    vertex_gemini: "vertex/google/gemini-3.8-flash", Vertex, returns_reasoning: false;
    ollama: "ollama/unheard-of:7b", Ollama;
    llamacpp: "llamacpp/unheard-of", LlamaCpp;
    vllm: "vllm/some/model", Vllm;
}

impl Row {
    fn serve(self, world: &mut World, replies: impl IntoIterator<Item = Reply>) -> Model {
        let model = Model::playing(replies).speaking(self.dialect);
        point(world, self.model.split('/').next().unwrap(), &model);
        model
    }

    fn run(self, world: &World) -> Ended {
        world.dsh(&["headless", "--model", self.model, "--effort", "high", "Do the task"])
    }
}

#[test]
fn every_provider_has_a_row_here() {
    let listed: Value =
        serde_json::from_str(&World::new().dsh(&["models", "--json"]).ok()).unwrap();
    for name in listed.as_array().unwrap().iter().map(|provider| provider["name"].as_str().unwrap())
    {
        let covered = MODELS.iter().any(|model| model.starts_with(&format!("{name}/")));
        assert!(covered || name == "scripted", "{name} has no row in the conformance suite");
    }
}

fn conversation(row: Row) {
    let mut world = impatient(row.patch);
    world.write("a.txt", "alpha \"é\"\n");
    world.write("b.txt", "beta\n");
    let both = ["a.txt", "b.txt"].map(|path| ("read", json!({"file_path": path})));
    let replies = [
        Reply::calls(both).with_reasoning("first thought").with_text("Reading both."),
        look_at_picture(&world),
        read("missing.txt").with_reasoning("second thought"),
        Reply::say("All read.").with_reasoning("third thought"),
    ];
    let model = row.serve(&mut world, replies);
    assert_eq!(row.run(&world).ok(), "All read.\n");
    assert_eq!(model.connections(), 1, "the connection is kept alive");

    let parent = world.session();
    world.dsh(&["resume", &parent, "Go on"]).ok();
    let fork = world.dsh(&["fork", &parent, "--at", "turn:2"]).ok();
    world.dsh(&["resume", fork.trim(), "Once more"]).ok();
    let requests = model.requests();
    assert_eq!(requests.len(), 6);
    assert_each_extends_the_last(&requests);
    let (last, thoughts) = (&requests[5], ["first thought", "second thought", "third thought"]);
    let results = last.results();
    assert!(results[0].contains("alpha \"é\"") && results[1].contains("beta"), "{results:?}");
    assert!(results[3].starts_with("Error"), "a failure shows in the text: {results:?}");
    assert_eq!(last.texts(Kind::Image).len(), usize::from(row.sees_images));
    assert_eq!(last.texts(Kind::Reasoning), thoughts[..if row.returns_reasoning { 3 } else { 0 }]);

    // Away to a stranger, whose own turn has calls and reasoning too, and back.
    let other = match row.dialect {
        Dialect::OpenAi => {
            Row { model: "anthropic/claude-opus-5-5", dialect: Dialect::Anthropic, ..row }
        }
        _ => Row { model: "openai/gpt-6-luna", dialect: Dialect::OpenAi, ..row },
    };
    let stranger = other.serve(&mut world, [read("b.txt").with_reasoning("foreign thought")]);
    world.dsh(&["resume", fork.trim(), "Your turn", "--model", other.model]).ok();
    let seen = &stranger.requests()[0];
    assert_eq!((seen.results().len(), seen.texts(Kind::Reasoning).len()), (4, 0));
    world.dsh(&["resume", fork.trim(), "And back", "--model", row.model]).ok();
    let back = model.requests().pop().unwrap();
    assert_eq!(
        (back.results().len(), back.texts(Kind::Reasoning)),
        (5, last.texts(Kind::Reasoning))
    );
    assert_each_extends_the_last(&[last.clone(), back]);
}

fn errors(row: Row) {
    let mut world = impatient(row.patch);
    let error =
        |status, kind, message| Reply::error(status, row.dialect.error(status, kind, message));
    let late = row.dialect.error(529, "overloaded_error", "Overloaded");
    let passing = [
        error(429, "rate_limit_error", "Slow down").with_header("retry-after", "0.01"),
        error(503, "api_error", "Unavailable"),
        Reply::raw(format!("data: {}\n\n", late.get(0).unwrap_or(&late))),
        Reply::say("ABANDONED words").then_cut(),
        Reply::say(""),
    ];
    let model = row.serve(&mut world, passing);
    assert_eq!(row.run(&world).ok(), "done\n");
    let codes: Vec<_> = retries(&world).into_iter().map(|(code, _)| code).collect();
    assert_eq!(codes, ["RATE_LIMIT", "SERVER", "SERVER", "TRANSPORT", "EMPTY_RESPONSE"]);
    let requests = model.requests();
    assert!(requests.iter().all(|request| request.body == requests[0].body));

    for (lasting, advice) in [
        (error(401, "authentication_error", "Bad key"), ["Bad key", "refused the key"]),
        (error(429, "insufficient_quota", "Pay up"), ["Pay up", "no credit"]),
        (error(400, "invalid_request_error", "No such option"), ["No such option", "check"]),
    ] {
        let model = row.serve(&mut world, [lasting]);
        row.run(&world).fails(1, &advice);
        assert_eq!(model.requests().len(), 1);
    }

    // Room for the standing context, and not for the tools as well.
    let loaded = json!({"models": [{"name": "unheard-of:7b", "context_length": 1000}]});
    let model = row.serve(&mut world, []).with_window(1000).with_page("/api/ps", loaded);
    row.run(&world).fails(1, &["context window"]);
    assert!(json!(world.events()).to_string().contains("CONTEXT_WINDOW_EXCEEDED"));
    assert_eq!(model.refusals().is_empty(), row.dialect == Dialect::Ollama);
    assert!(model.requests().is_empty());
}
