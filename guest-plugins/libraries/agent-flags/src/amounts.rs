//! Parses counts and durations as people write them. Each error says what a valid value looks like.

pub fn count(text: &str) -> Result<u64, String> {
    let text = text.to_lowercase();
    let scaled = [("k", 1000), ("m", 1_000_000), ("", 1)]
        .into_iter()
        .find_map(|(suffix, scale)| text.strip_suffix(suffix)?.parse::<u64>().ok()?.checked_mul(scale));
    scaled.filter(|count| *count > 0).ok_or("give a whole number above 0, such as 50 or 200k".into())
}

pub fn dollars(text: &str) -> Result<f64, String> {
    let amount = text.trim_start_matches('$').parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0);
    amount.ok_or("give an amount of US dollars above 0, such as 2.50".into())
}

/// A bare number is seconds.
pub fn milliseconds(text: &str) -> Result<u64, String> {
    let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
    let duration = humantime::parse_duration(&(text.to_lowercase() + unit)).ok();
    let milliseconds = duration.and_then(|duration| u64::try_from(duration.as_millis()).ok());
    milliseconds.filter(|length| *length > 0).ok_or("give a duration above 0, such as 90s, 10m or 1h30m".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_write_them() {
        for (text, expected) in
            [("90", 90_000), ("0.5", 500), ("1.5s", 1500), ("250ms", 250), ("5M", 300_000), ("1h 30m", 5_400_000)]
        {
            assert_eq!(milliseconds(text), Ok(expected), "{text}");
        }
        for text in ["", "0", "-1", "soon", "1,5s", "inf", "1:30"] {
            assert!(milliseconds(text).is_err(), "{text}");
        }
    }

    #[test]
    fn dollars_are_finite_and_above_zero() {
        assert_eq!(["2.50", "$3"].map(dollars), [Ok(2.5), Ok(3.0)]);
        assert!(["", "0", "-1", "2,50", "inf", "NaN"].map(dollars).iter().all(Result::is_err));
    }

    #[test]
    fn counts_are_whole_and_above_zero() {
        assert_eq!(["7", "200k", "2M"].map(count), [Ok(7), Ok(200_000), Ok(2_000_000)]);
        for text in ["", "0", "-1", "1.5", "1,000", "k", "99999999999999999m"] {
            assert!(count(text).is_err(), "{text}");
        }
    }
}
