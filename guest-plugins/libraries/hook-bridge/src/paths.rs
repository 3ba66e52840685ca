//! The folders that paths in calls and rules start from.

pub struct Folders<'a> {
    pub cwd: &'a str,
    pub project: &'a str,
    pub home: &'a str,
}

impl Folders<'_> {
    /// The result has no `.` or `..`, which would get a path past a hook that compares its start.
    pub fn absolute(&self, path: &str) -> String {
        let path = match path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            Some(rest) => format!("{}{rest}", self.home),
            None => dsh_sdk::files::absolute(self.cwd, path),
        };
        let mut kept = Vec::new();
        for segment in path.split('/') {
            match segment {
                "" | "." => {}
                ".." => _ = kept.pop(),
                name => kept.push(name),
            }
        }
        format!("/{}", kept.join("/"))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_of_a_path_gives_the_same_one() {
        let folders = super::Folders { cwd: "/u/p", project: "/u/p", home: "/u" };
        for path in ["vendor/a", "./vendor//a", "src/../vendor/a", "~/p/vendor/a", "/../u/p/vendor/a"] {
            assert_eq!(folders.absolute(path), "/u/p/vendor/a", "{path}");
        }
    }
}
