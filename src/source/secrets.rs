//! Keeping passwords and keys out of what is printed.

const HIDDEN: &str = "***";
const SECRET_WORDS: [&str; 9] =
    ["auth", "bearer", "cookie", "credential", "key", "pass", "sas", "secret", "token"];
/// Options that take a secret but do not say so, each with its program.
const SECRET_OPTIONS: [(&str, &str); 7] = [
    ("ccrypt", "-K"),
    ("curl", "--user"),
    ("curl", "-u"),
    ("openssl", "-K"),
    ("openssl", "-k"),
    ("sshpass", "-p"),
    ("unzip", "-P"),
];
/// Hiding anything shorter would garble a message, and protect nothing.
const MIN_LEN: usize = 4;

/// Whether a variable, option or header with this name holds a secret, and not the way to one.
fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    SECRET_WORDS.iter().any(|word| name.contains(word))
        && !name.contains('/')
        && !["file", "path", "type"].iter().any(|ending| name.ends_with(ending))
}

/// The user, password and query of a URL.
fn in_url(word: &str) -> impl Iterator<Item = &str> {
    let rest = word.split_once("://").map_or("", |(_, rest)| rest);
    let login = rest.rsplit_once('@').map(|(login, _)| login).filter(|login| login.contains(':'));
    login.into_iter().chain(rest.split_once('?').map(|(_, query)| query))
}

fn ends_a_word(character: char) -> bool {
    character.is_whitespace() || ";&|()<>'\"".contains(character)
}

/// The parts of a shell command that look like secrets.
pub(super) fn in_command(command: &str) -> Vec<&str> {
    // A value runs to its closing quote, or else to the end of the word.
    fn value(text: &str) -> &str {
        match text.trim_start().split_at_checked(1) {
            Some((quote @ ("'" | "\""), rest)) => rest.split(quote).next().unwrap_or(rest),
            _ => text.trim_start().split(ends_a_word).next().unwrap_or_default(),
        }
    }
    let (mut found, mut rest) = (Vec::new(), command.trim_start());
    while let Some(word) = rest.split_whitespace().next() {
        let bare = word.trim_matches(['\'', '"']);
        let is_option = |&(program, option): &(&str, &str)| {
            bare.starts_with(option) && command.contains(program)
        };
        if let Some((name, _)) = word.split_once('=').filter(|(name, _)| names_a_secret(name)) {
            found.push(value(&rest[name.len() + 1..]));
        } else if let Some((_, option)) = SECRET_OPTIONS.iter().find(|option| is_option(option)) {
            found.extend(rest.split_once(option).map(|(_, after)| value(after)));
        } else if !word.contains('=') && names_a_secret(bare) {
            found.push(value(&rest[word.len()..]));
        }
        found.extend(in_url(bare));
        rest = rest[word.len()..].trim_start();
    }
    let is_reference = |value: &str| ["$", "env:", "file:"].iter().any(|to| value.starts_with(to));
    found.retain(|value| !is_reference(value));
    found.iter().map(|value| value.strip_prefix("pass:").unwrap_or(value)).collect()
}

/// `message` without `known`, the secrets of the environment, or those of any URL in it.
pub(super) fn hide(message: &str, known: &[&str]) -> String {
    let variables = std::env::vars_os().filter(|(name, _)| names_a_secret(&name.to_string_lossy()));
    let values: Vec<_> = variables.filter_map(|(_, value)| value.into_string().ok()).collect();
    let mut secrets: Vec<_> = values.iter().map(String::as_str).collect();
    secrets.extend(known);
    secrets.extend(message.split_whitespace().flat_map(in_url));
    secrets.retain(|secret| secret.len() >= MIN_LEN);
    // One may be part of another.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.iter().fold(message.to_owned(), |text, secret| text.replace(secret, HIDDEN))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_commands_hold_none() {
        for command in [
            "cp /srv/passport/%f %p",
            r#"sudo -u postgres pgbackrest --stanza=main archive-get %f "%p""#,
            "wal-g wal-fetch %f %p --config /etc/wal-g/keys.json",
            "barman-cloud-wal-restore --endpoint-url http://host:9000 s3://bucket/x main %f %p",
            "openssl enc -d -aes-256-cbc -pass env:WAL_PASS -in wal/%f -out %p",
            r#"gpg --passphrase-file /etc/wal -o %p -d wal/%f; TOKEN="$T" true"#,
        ] {
            assert_eq!(in_command(command), [""; 0], "{command}");
        }
    }

    #[test]
    fn a_secret_is_found_however_it_is_passed() {
        for (command, secret) in [
            ("AWS_SECRET_ACCESS_KEY='open sesame' wal-g wal-fetch %f %p", "open sesame"),
            ("pgbackrest --repo1-cipher-pass=sesame archive-get %f %p", "sesame"),
            ("export PASS=sesame; get %f %p", "sesame"),
            ("gpg --passphrase sesame -o %p -d wal/%f", "sesame"),
            ("openssl enc -d -pass pass:sesame -in wal/%f -out %p", "sesame"),
            ("openssl enc -d -k \"sesame\" -in wal/%f -out %p", "sesame"),
            ("sshpass -psesame scp host:%f %p", "sesame"),
            ("curl -H 'Authorization: Bearer sesame' -o %p host/%f", "sesame"),
            ("wget -O %p https://ali:sesame@host/%f", "ali:sesame"),
            ("azcopy copy 'https://host/%f?sig=sesame' %p", "sig=sesame"),
        ] {
            let found = in_command(command);
            assert!(found.contains(&secret), "{command}: {found:?}");
            assert!(!hide(command, &found).contains("sesame"), "{command}");
        }
    }
}
