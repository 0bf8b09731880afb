//! What the commands of a script do to the node.

use super::{
    Bootstrap, DEEPEST_NESTING, KubeletDisk, MAIN_CONFIG, PageSize, Reader, System, Unread,
    file_name,
    files::is_configuration,
    kubelet::CONFIG_FIELDS,
    parts::{decode, plain_text},
    shell::{self, COMPUTED, Command, Lexer, Pipeline},
};

/// Words that stand before a command's name.
const PREFIXES: [&str; 19] = [
    "!", "{", "command", "declare", "do", "elif", "else", "env", "eval", "exec", "export", "if",
    "local", "nohup", "readonly", "sudo", "then", "time", "until",
];

impl Reader {
    pub(super) fn powershell(&mut self, text: &str, depth: u8) {
        self.boot.system = Some(System::Windows);
        self.boot.runs_commands = true;
        self.script(&shell::from_powershell(text), depth);
    }

    pub(super) fn script(&mut self, text: &str, depth: u8) {
        if depth > DEEPEST_NESTING {
            return self.give_up(Unread::TooLarge);
        }
        let (mut lexer, open) = (Lexer::new(text), self.conditions.depth);
        while let Some(pipeline) = lexer.pipeline(&mut self.variables) {
            self.pipeline(pipeline, depth);
        }
        self.conditions.depth = open;
    }

    pub(super) fn pipeline(&mut self, pipeline: Pipeline<'_>, depth: u8) {
        for inner in pipeline.substitutions {
            self.script(inner, depth + 1);
        }
        let mut piped = None;
        for command in pipeline.commands {
            // PowerShell has no `fi`.
            if self.boot.system != Some(System::Windows) {
                self.conditions.follow(&command);
            }
            let Command {
                words,
                input,
                output,
            } = command;
            if words.first().is_some_and(|it| it == "{") {
                self.printed = Some(Vec::new());
            }
            piped = self.command(&words, input.map(String::into_bytes).or(piped), depth);
            let Some(file) = output else { continue };
            match piped.take() {
                Some(content) => self.write(&file.path, &content, file.appends, depth),
                None if is_configuration(&file.path)
                    && words.len() > 1
                    && !words.contains(&"jq".into()) =>
                {
                    self.give_up(Unread::Elsewhere);
                }
                None => {}
            }
        }
        if let Some((printed, more)) = self.printed.as_mut().zip(piped) {
            printed.extend(more);
        }
    }

    /// Gives what the command prints, where that can be known.
    pub(super) fn command(
        &mut self,
        words: &[String],
        input: Option<Vec<u8>>,
        depth: u8,
    ) -> Option<Vec<u8>> {
        let is_prefix = |word: &String| {
            PREFIXES.contains(&word.as_str())
                || word.starts_with('-')
                || self.variables.assign(word)
        };
        let start = words.iter().map(is_prefix).position(|is| !is);
        let (before, call) = words.split_at(start.unwrap_or(words.len()));
        let Some((program, arguments)) = call.split_first() else {
            self.scan(&before.join(" "));
            return None;
        };
        let has = |options: &[&str]| arguments.iter().any(|it| options.contains(&it.as_str()));
        let operands: Vec<&str> = (arguments.iter().map(String::as_str))
            .filter(|word| !word.starts_with('-'))
            .collect();
        match (file_name(program), &operands[..]) {
            ("}", _) => return self.printed.take(),
            ("cd", [directory]) => self.directory = Some(directory.trim_end_matches('/').into()),
            ("echo", _) => return Some(echo(arguments).into()),
            ("printf", _) => return Some(printf(arguments).into()),
            ("base64", _) if has(&["-d", "-di", "--decode"]) => return decode(&input?),
            ("gzip" | "gunzip" | "zcat", _) => return self.gunzip(&input?),
            ("cat" | "envsubst", _) => return input,
            ("tee", paths) => {
                for path in paths {
                    self.write(path, input.as_ref()?, has(&["-a", "--append"]), depth);
                }
                return input;
            }
            ("grep" | "log" | "logger" | "Write-Host" | "Write-Output", _) => {}
            ("cp" | "mv" | "install", [.., from, to]) if self.files.contains_key(*from) => {
                let content = self.files.remove(*from)?;
                self.write(to, content.as_bytes(), false, depth);
            }
            ("sed", _) => self.sed(arguments),
            ("jq", _) => self.jq(arguments),
            ("bash" | "sh", [script, ..]) if has(&["-c", "-ec", "-xc", "-lc"]) => {
                self.script(script, depth + 1);
                let words: Vec<_> = script.split([' ', '>']).collect();
                self.standard_input("", &words, &input?, depth);
            }
            (name, _) => {
                let text = words.join(" ");
                self.scan(&text);
                self.other_command(name, &operands, &text);
                if let Some(input) = input {
                    self.standard_input(name, &operands, &input, depth);
                }
            }
        }
        None
    }

    fn standard_input(&mut self, program: &str, operands: &[&str], input: &[u8], depth: u8) {
        if ["bash", "sh"].contains(&program) {
            return self.script(&plain_text(input), depth + 1);
        }
        let path = operands.iter().find(|path| is_configuration(path));
        self.write(path.unwrap_or(&"/dev/stdin"), input, false, depth);
    }

    fn other_command(&mut self, program: &str, operands: &[&str], text: &str) {
        let has = |wanted: &str| operands.iter().any(|word| file_name(word) == wanted);
        match program {
            _ if program == "bootstrap.sh"
                || ["bash", "sh"].contains(&program) && has("bootstrap.sh") =>
            {
                self.bootstrap_overwrites_config();
            }
            "aws" | "curl" | "wget" | "yq" if operands.iter().any(|it| is_configuration(it)) => {
                self.give_up(Unread::Elsewhere);
            }
            "aws" | "curl" | "wget" if operands.iter().any(|it| it.ends_with(".sh")) => {
                self.fetches_script = true;
            }
            "kubectl" if has("label") => self.give_up(Unread::Setting("node-labels")),
            "kubectl" if has("taint") => self.give_up(Unread::Setting("taints")),
            "mount" | "ln" => self.mounts(operands.last().copied()),
            "apiclient" if has("ephemeral-storage") && has("bind") => {
                let binds_all = !text.contains("--dirs");
                if binds_all || operands.iter().any(|it| holds_kubelet_directory(it)) {
                    self.boot.kubelet_disk = KubeletDisk::Raid0;
                }
            }
            "apiclient" if has("set") && text.contains("kube") => {
                self.give_up(Unread::Setting("settings.kubernetes"));
            }
            _ => {}
        }
        // Some other tool edits the kubelet's configuration.
        if let Some(field) = CONFIG_FIELDS.iter().find(|field| text.contains(**field)) {
            self.give_up(Unread::Setting(field));
        }
    }

    pub(super) fn mounts<'p>(&mut self, targets: impl IntoIterator<Item = &'p str>) {
        if targets.into_iter().any(holds_kubelet_directory) {
            self.boot.kubelet_disk = KubeletDisk::Unknown;
            self.give_up(Unread::Setting("disk layout"));
        }
    }

    fn bootstrap_overwrites_config(&mut self) {
        let keeps_pod_limit = self.boot.skips_eni_limit;
        let config = self.config(MAIN_CONFIG);
        config.kube_reserved = Default::default();
        config.eviction = Default::default();
        config.max_pods = config.max_pods.filter(|_| keeps_pod_limit);
    }

    /// Finds what counts wherever it stands, as it reaches its reader through layers of quoting.
    pub(super) fn scan(&mut self, text: &str) {
        let text = text.replace(['"', '\'', '\\', ';'], "");
        self.flags_in(&text);
        let words: Vec<_> = text.split_whitespace().collect();
        let mut binds_kubelet = None;
        for (at, word) in words.iter().enumerate() {
            let next = words.get(at + 1).copied().unwrap_or_default();
            if let Some(bootstrap) = sign_of_bootstrap(word, next) {
                self.shows(bootstrap);
            }
            match word.split_once('=').unwrap_or((word, "")) {
                ("USE_MAX_PODS", value) => self.flag("use-max-pods", value),
                ("LOCAL_DISKS", value) => self.flag("local-disks", value),
                ("vm.nr_hugepages", "") if next == "=" => {
                    let count = words.get(at + 2).unwrap_or(&COMPUTED);
                    self.set_huge_pages(PageSize::TwoMib, count);
                }
                ("vm.nr_hugepages", count) if !count.is_empty() => {
                    self.set_huge_pages(PageSize::TwoMib, count);
                }
                ("raid0" | "raid10", _) if binds_kubelet == Some(true) => {
                    self.flag("local-disks", word);
                }
                _ if file_name(word) == "setup-local-disks" => {
                    binds_kubelet.get_or_insert_with(|| {
                        !words.contains(&"--no-bind-kubelet")
                            && !words.contains(&"--no-bind-mounts")
                    });
                }
                _ => {}
            }
        }
    }
}

fn sign_of_bootstrap(word: &str, next: &str) -> Option<Bootstrap> {
    let has = |marks: &[&str]| marks.iter().any(|mark| word.contains(mark));
    match (file_name(word), next) {
        ("kubeadm", "join" | "init") => Some(Bootstrap::Kubeadm),
        ("k3s" | "rke2", "agent" | "server") => Some(Bootstrap::Rancher),
        _ if has(&[
            "get.k3s.io",
            "get.rke2.io",
            "rke2-agent",
            "k3s-agent",
            "K3S_URL=",
        ]) =>
        {
            Some(Bootstrap::Rancher)
        }
        _ if has(&["NODEUP_URL"]) => Some(Bootstrap::Kops),
        ("nodeadm", "init") | ("setup-local-disks", _) => Some(Bootstrap::Eks),
        _ if has(&[
            "/etc/eks/",
            "EKSBootstrap",
            "-EKSClusterName",
            "--b64-cluster-ca",
        ]) || has(&["--kubelet-extra-args", "--use-max-pods"]) =>
        {
            Some(Bootstrap::Eks)
        }
        _ => None,
    }
}

fn holds_kubelet_directory(path: &str) -> bool {
    ["/var", "/var/lib", "/var/lib/kubelet"].contains(&path.trim_end_matches('/'))
}

fn echo(arguments: &[String]) -> String {
    let is_option = |word: &&String| ["-e", "-n", "-en", "-ne"].contains(&word.as_str());
    let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
    let text = words.join(" ") + "\n";
    if options.iter().any(|option| option.contains('e')) {
        text.replace("\\n", "\n")
    } else {
        text
    }
}

fn printf(arguments: &[String]) -> String {
    let mut arguments = arguments.iter().skip_while(|word| *word == "--");
    let Some(format) = arguments.next() else {
        return String::new();
    };
    let format = format.replace("\\n", "\n").replace("%d", "%s");
    let (mut text, mut values) = (String::new(), arguments.peekable());
    // The format is used again while values are left.
    loop {
        let mut pieces = format.split("%s");
        text.extend(pieces.next());
        for piece in pieces {
            text.extend(values.next().map(String::as_str));
            text.push_str(piece);
        }
        if values.peek().is_none() || !format.contains("%s") || text.len() > super::MOST_BYTES {
            return text.replace("%%", "%");
        }
    }
}
