//! The model sees masks where a file has secrets. A change puts the secrets back.

use dsh_sdk::host::file_types::SecretPlace;
use dsh_sdk::prelude::*;
use dsh_sdk::sandbox::policy;
use dsh_sdk::{Blob, available};
use memchr::memmem;
use std::borrow::Cow;

/// The characters of the last private-use plane, which no text should have.
const STAND_INS: std::ops::RangeInclusive<char> = '\u{100000}'..='\u{10fffd}';

/// The secrets of one file. While it is changed, one character stands in for each, so that no match can begin or end
/// inside a secret or its mask.
pub struct Masks<'a> {
    secrets: Vec<Secret<'a>>,
    /// The content with stand-ins.
    pub content: Cow<'a, [u8]>,
}

struct Secret<'a> {
    value: &'a [u8],
    mask: String,
    stand_in: String,
    /// The file also has the mask as plain text, so it is unclear what the model means by it.
    is_ambiguous: bool,
}

async fn find(cx: &Context, path: &str, content: &[u8]) -> Result<Vec<SecretPlace>> {
    if !available(policy::NAME) {
        return Ok(Vec::new());
    }
    match policy::find_secrets(cx, &Blob::new(content), Some(path.into())).await {
        // A policy from before there were masks makes none.
        Err(error) if error.is("UNIMPLEMENTED") => Ok(Vec::new()),
        found => found,
    }
}

/// Masks content before it is cut, since half a secret can't be recognised later.
pub async fn shown<'a>(cx: &Context, path: &str, content: &'a [u8]) -> Result<Cow<'a, [u8]>> {
    Ok(spliced(content, &find(cx, path, content).await?, |place| Some(&place.mask)))
}

impl<'a> Masks<'a> {
    pub async fn of(cx: &Context, path: &str, content: &'a [u8]) -> Result<Self> {
        Ok(Self::new(content, &find(cx, path, content).await?))
    }

    fn new(content: &'a [u8], places: &[SecretPlace]) -> Self {
        let text = |place: &SecretPlace| &content[place.start as usize..place.end as usize];
        let is_secret = |place: &&SecretPlace| text(place) != place.mask.as_bytes();
        let has = |text: &str| memmem::find(content, text.as_bytes()).is_some();
        let mut unused = STAND_INS.map(String::from).filter(|stand_in| !has(stand_in));
        let mut secrets = Vec::<Secret>::new();
        for place in places.iter().filter(is_secret) {
            if secrets.iter().all(|known| known.mask != place.mask) {
                let (value, mask, is_ambiguous) = (text(place), place.mask.clone(), has(&place.mask));
                secrets.extend(unused.next().map(|stand_in| Secret { value, mask, stand_in, is_ambiguous }));
            }
        }
        let content = spliced(content, places, |place| {
            secrets.iter().find(|secret| secret.mask == place.mask && is_secret(&place)).map(|secret| &secret.stand_in)
        });
        Self { secrets, content }
    }

    /// Puts stand-ins for the masks in a text of the model's.
    pub fn prepare(&self, text: &str) -> Result<String> {
        self.secrets.iter().try_fold(text.to_owned(), |text, Secret { mask, stand_in, is_ambiguous, .. }| {
            if *is_ambiguous && text.contains(mask) {
                let message =
                    format!("{mask} is both a secret of this file and plain text in it; edit the text around it");
                return Err(Error::new("MASKED_SECRET", message));
            }
            Ok(text.replace(mask, stand_in))
        })
    }

    /// Turns content with stand-ins into what the file is to hold.
    pub fn restore<'b>(&self, content: &'b [u8]) -> Cow<'b, [u8]> {
        self.replace(content, |secret| secret.value)
    }

    /// Turns content with stand-ins into what the model may see.
    pub fn show<'b>(&self, content: &'b [u8]) -> Cow<'b, [u8]> {
        self.replace(content, |secret| secret.mask.as_bytes())
    }

    /// Refuses new content that lacks one of the secrets, which the model could not bring back.
    pub fn check_kept(&self, path: &str, restored: &[u8]) -> Result<()> {
        let Some(lost) = self.secrets.iter().find(|secret| memmem::find(restored, secret.value).is_none()) else {
            return Ok(());
        };
        let remedy = "keep the mask where the secret belongs, or remove it with edit";
        Err(Error::new("MASKED_SECRET", format!("{path} would lose the secret {}; {remedy}", lost.mask)))
    }

    fn replace<'b>(&self, content: &'b [u8], by: impl for<'s> Fn(&'s Secret) -> &'s [u8]) -> Cow<'b, [u8]> {
        self.secrets.iter().fold(content.into(), |content: Cow<[u8]>, secret| {
            let (mut replaced, mut at) = (Vec::with_capacity(content.len()), 0);
            for start in memmem::find_iter(&content, &secret.stand_in) {
                replaced.extend([&content[at..start], by(secret)].concat());
                at = start + secret.stand_in.len();
            }
            replaced.extend_from_slice(&content[at..]);
            replaced.into()
        })
    }
}

fn spliced<'a, 'p>(
    content: &'a [u8],
    places: &'p [SecretPlace],
    by: impl Fn(&'p SecretPlace) -> Option<&'p String>,
) -> Cow<'a, [u8]> {
    if places.is_empty() {
        return content.into();
    }
    let (mut spliced, mut at) = (Vec::with_capacity(content.len()), 0);
    for (place, text) in places.iter().filter_map(|place| Some((place, by(place)?))) {
        spliced.extend_from_slice(&content[at..place.start as usize]);
        spliced.extend_from_slice(text.as_bytes());
        at = place.end as usize;
    }
    spliced.extend_from_slice(&content[at..]);
    spliced.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(start: u64, end: u64) -> SecretPlace {
        SecretPlace { start, end, mask: "[masked:A]".into() }
    }

    #[test]
    fn a_secret_comes_back_wherever_its_mask_is_put() {
        let masks = Masks::new("A=abcd1234 \u{100000}".as_bytes(), &[place(2, 10)]);
        assert_eq!(masks.show(&masks.content), "A=[masked:A] \u{100000}".as_bytes());
        let new = masks.prepare("\u{100000} B=[masked:A]").unwrap();
        assert_eq!(masks.restore(new.as_bytes()), "\u{100000} B=abcd1234".as_bytes());
        assert!(masks.check_kept("f", b"B=abcd1234").is_ok() && masks.check_kept("f", b"B=").is_err());
    }

    #[test]
    fn a_mask_that_is_also_plain_text_stays_as_it_is() {
        let content = b"abcd1234 [masked:A]";
        let masks = Masks::new(content, &[place(0, 8), place(9, 19)]);
        assert_eq!(masks.restore(&masks.content), &content[..]);
        assert!(masks.prepare("[masked:A]").is_err());
    }
}
