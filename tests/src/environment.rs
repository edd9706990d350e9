//! Running a part of a test under other environment variables, which takes a process of its own.

use std::process::Command;

const INPUT: &str = "PROTOBASE_TEST_INPUT";
const ANSWER: &str = "the child's answer: ";

/// What the machine may have set, and the tests must choose themselves.
const CLEARED: [&str; 6] =
    ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"];

/// Runs one function of a test in child processes.
pub struct Child {
    test: String,
}

impl Child {
    /// Call it first, with the test's full name. In a child, it runs `part` and exits.
    pub fn of(test: &str, part: impl FnOnce(&[String]) -> String) -> Self {
        if let Ok(input) = std::env::var(INPUT) {
            let input: Vec<String> = serde_json::from_str(&input).unwrap();
            println!("{ANSWER}{}", part(&input));
            std::process::exit(0);
        }
        Self { test: test.into() }
    }

    /// What the function makes of `input` under these variables.
    #[track_caller]
    pub fn run(&self, input: &[&str], variables: &[(&str, &str)]) -> String {
        let mut command = Command::new(std::env::current_exe().unwrap());
        for name in CLEARED {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command.args(["--exact", &self.test, "--nocapture"]).envs(variables.iter().copied());
        let output = command.env(INPUT, serde_json::to_string(input).unwrap()).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        let Some((_, answer)) = printed.split_once(ANSWER) else {
            panic!(
                "the child gave no answer: {printed}{}",
                String::from_utf8_lossy(&output.stderr)
            );
        };
        answer.trim_end().into()
    }
}
