//! The output plugin and its options, as `START_REPLICATION` gives them.

use crate::catalog::Choice;
use crate::changes::error::Error;
use crate::changes::format::test_decoding::Framing;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Plugin {
    pub(super) kind: PluginKind,
    /// Leaves out what was replicated from another server.
    pub(super) only_local: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum PluginKind {
    Pgoutput { publications: Vec<String>, messages: bool },
    TestDecoding { framing: Framing, include_rewrites: bool },
}

type PluginOptions = [(String, Option<String>)];

impl Plugin {
    /// Refuses, by name, whatever would make the server's stream differ from walscan's.
    pub(crate) fn parse(name: &str, options: &PluginOptions) -> Result<Self, Error> {
        let parsed = match name {
            "pgoutput" => pgoutput(options),
            "test_decoding" => test_decoding(options),
            _ => Err(format!("the plugin {name}; it knows pgoutput and test_decoding")),
        };
        parsed.map_err(|what| Error::Unsupported(format!("walscan cannot replay with {what}")))
    }
}

fn pgoutput(options: &PluginOptions) -> Result<Plugin, String> {
    let (mut publications, mut messages, mut only_local) = (Vec::new(), false, false);
    for (name, value) in options {
        let lowercase = value.as_deref().map(str::to_ascii_lowercase);
        match (name.as_str(), lowercase.as_deref()) {
            ("proto_version", Some(version)) if matches!(version.trim().parse(), Ok(1..=4)) => {}
            ("publication_names", Some(_)) => {
                publications = Choice::parse_publications(value.as_deref().unwrap_or_default())
                    .map_err(|cause| format!("these publication_names: {cause}"))?;
            }
            ("messages", _) => messages = boolean(name, value)?,
            ("origin", Some(origin @ ("any" | "none"))) => only_local = origin == "none",
            // A consumer that accepts streamed transactions accepts whole ones too.
            ("streaming", _) => {}
            ("binary" | "two_phase", _) if !boolean(name, value)? => {}
            ("binary" | "two_phase", _) => {
                return Err(format!("pgoutput's option {name}; turn it off in the consumer"));
            }
            _ => return Err(unknown_option(name, value)),
        }
    }
    if publications.is_empty() {
        return Err("pgoutput and no publication_names".to_owned());
    }
    Ok(Plugin { kind: PluginKind::Pgoutput { publications, messages }, only_local })
}

fn test_decoding(options: &PluginOptions) -> Result<Plugin, String> {
    let (mut framing, mut include_rewrites, mut only_local) = (Framing::default(), false, false);
    for (name, value) in options {
        match name.as_str() {
            "include-xids" => framing.include_xids = boolean(name, value)?,
            "include-timestamp" => framing.include_timestamp = boolean(name, value)?,
            "skip-empty-xacts" => framing.skip_empty_xacts = boolean(name, value)?,
            "only-local" => only_local = boolean(name, value)?,
            // Unlike the others, the plugin ignores this one if it has no value.
            "include-rewrites" => include_rewrites = value.is_some() && boolean(name, value)?,
            // The first matters only to the SQL functions. Transactions are always sent whole.
            "force-binary" | "stream-changes" => {}
            _ => return Err(unknown_option(name, value)),
        }
    }
    Ok(Plugin { kind: PluginKind::TestDecoding { framing, include_rewrites }, only_local })
}

/// As `parse_bool`, which takes any prefix that is not ambiguous. No value means true.
fn boolean(name: &str, value: &Option<String>) -> Result<bool, String> {
    let Some(text) = value.as_deref().map(str::to_ascii_lowercase) else { return Ok(true) };
    let starts = |words: [&str; 4]| words.iter().any(|word| word.starts_with(&text));
    match (starts(["true", "yes", "on", "1"]), starts(["false", "no", "off", "0"])) {
        (is_true, is_false) if is_true != is_false => Ok(is_true),
        _ => Err(unknown_option(name, value)),
    }
}

fn unknown_option(name: &str, value: &Option<String>) -> String {
    let value = value.as_ref().map(|value| format!(" '{value}'")).unwrap_or_default();
    format!("the option {name}{value}, which it does not know")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(plugin: &str, options: &[(&str, &str)]) -> Result<Plugin, String> {
        let owned = options.iter().map(|(name, value)| (name.to_string(), Some(value.to_string())));
        Plugin::parse(plugin, &owned.collect::<Vec<_>>()).map_err(|error| error.to_string())
    }

    #[test]
    fn reads_a_subscriptions_options() {
        let options = [
            ("proto_version", "4"),
            ("streaming", "parallel"),
            ("origin", "NONE"),
            ("binary", "false"),
            ("publication_names", r#""Shop", Audit"#),
        ];
        let publications = vec!["Shop".to_owned(), "audit".to_owned()];
        let kind = PluginKind::Pgoutput { publications, messages: false };
        assert_eq!(parse("pgoutput", &options), Ok(Plugin { kind, only_local: true }));
    }

    #[test]
    fn refuses_by_name() {
        let refused =
            [("binary", "true"), ("two_phase", "on"), ("proto_version", "5"), ("new", "")];
        for option in refused {
            let error = parse("pgoutput", &[("publication_names", "p"), option]).unwrap_err();
            assert!(error.contains(option.0), "{error}");
        }
        assert!(parse("test_decoding", &[("only-local", "o")]).unwrap_err().contains("only-local"));
        assert!(parse("wal2json", &[]).unwrap_err().contains("wal2json"));
    }
}
