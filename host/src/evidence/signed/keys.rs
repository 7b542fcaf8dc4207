//! Ed25519 keys, and the notes that they sign, in the text forms of C2SP `signed-note`.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde::de::DeserializeOwned;
use signed_note::{
    Note, NoteError, StandardSigner, StandardVerifier, Verifier, VerifierList,
    new_ed25519_verifier_key,
};

const PRIVATE: &str = "PRIVATE+KEY+";
const ED25519: u8 = 1;
const MAX_NAME_BYTES: usize = 200;

/// It has no `Debug` and no `Display`, so that it cannot reach a log.
#[derive(Clone)]
pub struct SigningKey {
    signer: StandardSigner,
    verifier: VerifierKey,
}

#[derive(Clone)]
pub struct VerifierKey {
    text: String,
    verifier: StandardVerifier,
}

impl SigningKey {
    /// The text of the key with this name and these random bytes.
    pub fn text_of(name: &str, seed: [u8; 32]) -> Result<String, String> {
        let is_plain = signed_note::is_key_name_valid(name) && !name.contains(char::is_control);
        if !is_plain || name.len() > MAX_NAME_BYTES {
            return Err(format!(
                "a key's name takes 1 to {MAX_NAME_BYTES} bytes, and no space or `+`; one looks \
                 like example.com/orders"
            ));
        }
        let label = verifier_of(name, seed)?.label();
        Ok(format!("{PRIVATE}{label}+{}", STANDARD.encode([&[ED25519][..], &seed].concat())))
    }

    /// `None` unless the text is a signing key. No error could safely quote it.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let signer = StandardSigner::new(text).ok()?;
        let (name, rest) = text.strip_prefix(PRIVATE)?.split_once('+')?;
        let secret = STANDARD.decode(rest.split_once('+')?.1).ok()?;
        let verifier = verifier_of(name, secret.get(1..)?.try_into().ok()?).ok()?;
        let is_plain = name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control);
        is_plain.then_some(Self { signer, verifier })
    }

    pub fn is_in(text: &str) -> bool {
        text.contains(PRIVATE)
    }

    pub fn verifier(&self) -> &VerifierKey {
        &self.verifier
    }

    /// `text` is whole lines, with no control character.
    pub(super) fn sign(&self, text: &[u8]) -> String {
        let mut note = Note::new(text, &[]).expect("what is signed is a few plain lines");
        note.add_sigs(&[&self.signer]).expect("the key's name was checked");
        String::from_utf8(note.to_bytes()).expect("a note is UTF-8")
    }

    /// A note of a title and a line of JSON. The title keeps one kind from passing for another.
    pub fn sign_json(&self, title: &str, value: &impl Serialize) -> String {
        let json = serde_json::to_string(value).expect("what is signed has only string keys");
        self.sign(format!("{title}\n{json}\n").as_bytes())
    }
}

fn verifier_of(name: &str, seed: [u8; 32]) -> Result<VerifierKey, &'static str> {
    let public = ed25519_dalek::SigningKey::from_bytes(&seed).verifying_key();
    new_ed25519_verifier_key(name, &public).parse()
}

impl VerifierKey {
    pub fn name(&self) -> &str {
        self.verifier.name()
    }

    /// Its name and id, by which a signature refers to it.
    pub fn label(&self) -> String {
        format!("{}+{:08x}", self.name(), self.verifier.key_id())
    }
}

impl FromStr for VerifierKey {
    type Err = &'static str;

    /// The error does not quote the text, which may be a signing key.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        match StandardVerifier::new(text) {
            Ok(verifier) => Ok(Self { text: text.into(), verifier }),
            Err(_) if SigningKey::is_in(text) => {
                Err("that is a signing key, which must stay secret; give its verifier key, which \
                 `pgwitness keygen` printed and `pgwitness status` shows")
            }
            Err(_) => Err("that is not a verifier key; one looks like NAME+1a2b3c4d+AW9y…"),
        }
    }
}

impl fmt::Display for VerifierKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for VerifierKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl PartialEq for VerifierKey {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// Why a note is not believed. Each follows the note's name in a sentence.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Unopened {
    #[error("is not in the form that pgwitness signs")]
    Malformed,
    #[error("is signed by {0}, which is not among the keys given")]
    OtherKey(String),
    #[error("was changed: it does not match its signature")]
    Forged,
}

/// The keys that are believed.
#[derive(Clone, Default)]
pub struct Keyring(pub Vec<VerifierKey>);

impl Keyring {
    /// A note's text, and the key that signed it.
    pub(super) fn open(&self, note: &str) -> Result<(Vec<u8>, &VerifierKey), Unopened> {
        let parsed = Note::from_bytes(note.as_bytes()).map_err(|_| Unopened::Malformed)?;
        for key in &self.0 {
            match parsed.verify(&VerifierList::new(vec![Box::new(key.verifier.clone())])) {
                Ok(_) => return Ok((parsed.text().into(), key)),
                Err(NoteError::UnverifiedNote) => {}
                Err(_) => return Err(Unopened::Forged),
            }
        }
        let last = note.lines().last().unwrap_or_default().as_bytes();
        let signature =
            signed_note::Signature::from_bytes(last).map_err(|_| Unopened::Malformed)?;
        let name = crate::text::shortened(signature.name(), MAX_NAME_BYTES);
        Err(Unopened::OtherKey(format!("{name}+{:08x}", signature.id())))
    }

    /// Undoes [`SigningKey::sign_json`].
    pub fn open_json<T: DeserializeOwned>(&self, title: &str, note: &str) -> Result<T, Unopened> {
        json_in(title, &self.open(note)?.0)
    }
}

/// A note's text, whoever signed it.
pub(super) fn unverified(note: &str) -> Result<Vec<u8>, Unopened> {
    Ok(Note::from_bytes(note.as_bytes()).map_err(|_| Unopened::Malformed)?.text().into())
}

pub(super) fn json_in<T: DeserializeOwned>(title: &str, text: &[u8]) -> Result<T, Unopened> {
    let json = text.strip_prefix(title.as_bytes()).and_then(|rest| rest.strip_prefix(b"\n"));
    json.and_then(|json| serde_json::from_slice(json).ok()).ok_or(Unopened::Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str, seed: u8) -> SigningKey {
        SigningKey::parse(&SigningKey::text_of(name, [seed; 32]).unwrap()).unwrap()
    }

    #[test]
    fn a_note_opens_only_whole_under_its_own_title_and_key() {
        // Its base64 has a `+`, which also parts the fields.
        let (own, namesake) = (key("a.example/log", 0xfb), key("a.example/log", 1));
        let note = own.sign_json("title", &7);
        let both = Keyring(vec![namesake.verifier().clone(), own.verifier().clone()]);
        assert_eq!(both.open_json("title", &note), Ok(7));
        assert_eq!(both.open_json::<u8>("tit", &note), Err(Unopened::Malformed));
        assert_eq!(
            both.open_json::<u8>("title", &note.replacen('7', "8", 1)),
            Err(Unopened::Forged)
        );
        let other = Keyring(vec![namesake.verifier().clone()]);
        let unknown = Unopened::OtherKey(own.verifier().label());
        assert_eq!(other.open_json::<u8>("title", &note), Err(unknown));
    }

    #[test]
    fn a_key_reads_as_an_editor_saves_it_and_is_never_taken_for_the_other_kind() {
        let text = SigningKey::text_of("orders", [3; 32]).unwrap();
        let read = SigningKey::parse(&format!("\u{feff}{text}\r\n")).unwrap();
        assert_eq!(read.verifier(), key("orders", 3).verifier());
        assert!(SigningKey::parse(&read.verifier().to_string()).is_none());
        assert!(text.parse::<VerifierKey>().unwrap_err().contains("must stay secret"));
        for name in ["", "two words", "a+b", "bell\u{7}", &"n".repeat(201)] {
            assert!(SigningKey::text_of(name, [3; 32]).is_err(), "{name}");
        }
    }
}
