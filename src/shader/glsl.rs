//! GLSL source, with its includes and what the product adds to it.

use std::path::PathBuf;
use std::sync::Arc;

use super::messages::{self, Sources};
use super::outline::{Edit, Outline};
use super::worker::{Answer, IncludeRequest, Included, Job, Unit};
use super::{Compiler, Module, Stage};
use crate::diagnostic::{Diagnostic, Result, SourceFile, shown};
use crate::files::Files;
use crate::plan::{fingerprint, limits};

/// One shader to compile.
#[derive(Clone)]
pub struct Glsl<'a> {
    pub source: Arc<SourceFile>,
    pub stage: Stage,
    pub defines: Vec<(String, String)>,
    /// Code that goes before the user's, which keeps its line numbers.
    pub preamble: String,
    /// Code that goes after it.
    pub epilogue: String,
    /// Where includes come from. The product's own shaders have none.
    pub files: Option<&'a Files>,
    /// Whether to emit debug information, which gives the line of each instruction.
    pub keeps_lines: bool,
    pub edits: Vec<Edit>,
    /// Code to compile in place of the source's own.
    pub(super) expanded: Option<Expanded>,
    /// Rewrites the text of the source and of each include before the compiler sees it. It keeps every line in its place.
    pub(super) filter: Option<fn(&str) -> String>,
}

/// Preprocessed code, with the files that its `#line` directives name.
#[derive(Clone)]
pub(super) struct Expanded {
    pub text: String,
    pub sources: Sources,
}

/// The name that the compiler gives to the preamble and epilogue.
pub const ADDED: &str = "pupil";

impl<'a> Glsl<'a> {
    pub fn new(source: Arc<SourceFile>, stage: Stage, files: Option<&'a Files>) -> Self {
        Self {
            source,
            stage,
            defines: Vec::new(),
            preamble: String::new(),
            epilogue: String::new(),
            files,
            keeps_lines: files.is_some(),
            edits: Vec::new(),
            expanded: None,
            filter: None,
        }
    }

    pub fn built_in(name: &str, text: impl Into<String>, stage: Stage) -> Self {
        Self::new(SourceFile::new(format!("<built in>/{name}").into(), text.into()), stage, None)
    }

    /// Runs `statements` when the shader's own `main` has returned.
    pub fn after_main(&mut self, statements: &str) {
        self.defines.push(("main".into(), "pupil_main".into()));
        self.epilogue = format!("#undef main\nvoid main() {{ pupil_main(); {statements} }}\n");
    }

    /// The module, unoptimised so that it keeps its names, and the compiler's warnings.
    pub fn compile(&self, compiler: &Compiler) -> Result<(Module, Vec<Diagnostic>)> {
        if !self.edits.is_empty() {
            return self.edited(compiler)?.compile(compiler);
        }
        match self.run(compiler, Job::Compile)? {
            (Answer::Words { words, warnings }, sources) => {
                let module = Module::parse(&words, self.stage, None);
                let module = module.map_err(|error| Diagnostic::in_file(&self.source.path, error.message))?;
                Ok((module, messages::parse(&warnings, &sources, &self.source)))
            }
            _ => Err(Diagnostic::in_file(&self.source.path, "the compiler gave no SPIR-V")),
        }
    }

    fn edited(&self, compiler: &Compiler) -> Result<Self> {
        let alone = Self { preamble: String::new(), epilogue: String::new(), ..self.clone() };
        let expanded = self.expanded.clone().map_or_else(|| alone.expand(compiler), Ok)?;
        let (expanded, aliases) = Outline::edit(&expanded, &self.edits)?;
        let epilogue = aliases + self.epilogue.as_str();
        Ok(Self { defines: Vec::new(), edits: Vec::new(), expanded: Some(expanded), epilogue, ..self.clone() })
    }

    /// SPIR-V of one of the product's own shaders, with its bindings as written.
    pub fn words(&self, compiler: &Compiler) -> Result<Vec<u32>> {
        match self.run(compiler, Job::Compile)?.0 {
            Answer::Words { words, .. } => Ok(words),
            _ => Err(Diagnostic::in_file(&self.source.path, "the compiler gave no SPIR-V")),
        }
    }

    /// The text with macros and includes expanded and comments gone.
    pub fn preprocess(&self, compiler: &Compiler) -> Result<String> {
        self.expand(compiler).map(|expanded| expanded.text)
    }

    pub(super) fn expand(&self, compiler: &Compiler) -> Result<Expanded> {
        match self.run(compiler, Job::Preprocess)? {
            (Answer::Text(text), sources) => Ok(Expanded { text, sources }),
            _ => Err(Diagnostic::in_file(&self.source.path, "the preprocessor gave no text")),
        }
    }

    fn run(&self, compiler: &Compiler, job: fn(Unit) -> Job) -> Result<(Answer, Sources)> {
        let name = compiler_name(&self.source);
        let unit = Unit {
            text: self.assemble(&name),
            name: name.clone(),
            stage: self.stage,
            defines: self.defines.clone(),
            debug: self.keeps_lines,
        };
        let mut includes = Includes {
            files: self.files,
            filter: self.filter,
            sources: [(name, self.source.clone())].into(),
            open: vec![self.source.path.clone()],
        };
        includes.sources.extend(self.expanded.iter().flat_map(|expanded| expanded.sources.clone()));
        let answer = compiler.run(&job(unit), &mut |request| includes.read(request));
        match answer.map_err(|error| Diagnostic::in_file(&self.source.path, error.message))? {
            Answer::Failed(log) => Err(messages::failure(&log, &includes.sources, &self.source)),
            answer => Ok((answer, includes.sources)),
        }
    }

    fn assemble(&self, name: &str) -> String {
        let text = sanitized(self.expanded.as_ref().map_or(&self.source.text, |expanded| &expanded.text), self.filter);
        let (version, body) = split_version(&text);
        let preamble = &self.preamble;
        let epilogue = &self.epilogue;
        let mut all = format!("{version}\n#line 1 \"{ADDED}\"\n{preamble}\n#line 1 \"{name}\"\n{body}\n");
        if !epilogue.is_empty() {
            all += &format!("\n#line 1 \"{ADDED}\"\n{epilogue}");
        }
        all
    }
}

/// Paths can hold quotes, colons and line breaks, so the compiler never sees one.
pub fn compiler_name(source: &SourceFile) -> String {
    format!("file{:016x}", fingerprint(&source.path))
}

/// shaderc takes C strings.
fn sanitized(text: &str, filter: Option<fn(&str) -> String>) -> String {
    filter.unwrap_or(str::to_owned)(text).replace('\0', " ")
}

/// The `#version` line, and the text with that line left blank. Without one, the newest version is meant.
pub(super) fn split_version(text: &str) -> (&str, String) {
    let mut rest = text;
    loop {
        rest = rest.trim_start();
        rest = if rest.starts_with("//") {
            rest.split_once('\n').map_or("", |(_, after)| after)
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.split_once("*/").map_or("", |(_, after)| after)
        } else {
            break;
        };
    }
    if !rest.strip_prefix('#').is_some_and(|directive| directive.trim_start().starts_with("version")) {
        return ("#version 460", text.into());
    }
    let (line, after) = rest.split_at(rest.find(['\n', '/']).unwrap_or(rest.len()));
    (line, [&text[..text.len() - rest.len()], after].concat())
}

struct Includes<'a> {
    files: Option<&'a Files>,
    filter: Option<fn(&str) -> String>,
    sources: Sources,
    /// The chain of files that leads to the one being read.
    open: Vec<PathBuf>,
}

impl Includes<'_> {
    fn read(&mut self, request: &IncludeRequest) -> Included {
        let files = self.files.ok_or("this shader cannot include files")?;
        self.open.truncate(request.depth.max(1));
        let from = self.sources.get(&request.from).map(|source| &source.path).or(self.open.last());
        let path = files.locate(from.ok_or("no including file")?, &request.name);
        // Include guards make a cycle harmless, so a cycle is an error only once it passes the depth limit.
        if request.depth > limits::INCLUDE_DEPTH {
            return Err(match self.open.iter().rposition(|open| *open == path) {
                Some(start) => {
                    let chain: Vec<String> = self.open[start..].iter().chain([&path]).map(|path| shown(path)).collect();
                    format!("includes form a cycle: {}", chain.join(" → "))
                }
                None => format!("includes nest more than {} deep", limits::INCLUDE_DEPTH),
            });
        }
        let source = files.source(&path).map_err(|error| format!("{}: {}", shown(&path), error.message))?;
        let name = compiler_name(&source);
        let mut text = sanitized(&source.text, self.filter);
        let is_once = |line: &str| line.split_whitespace().take(2).eq(["#pragma", "once"]);
        if text.lines().any(is_once) {
            let body: Vec<&str> = text.split('\n').map(|line| if is_once(line) { "" } else { line }).collect();
            text = format!("#ifndef {name}\n#define {name}\n#line 1\n{}\n#endif", body.join("\n"));
        }
        self.open.push(path);
        self.sources.insert(name.clone(), source);
        Ok((name, text + "\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::split_version;

    #[test]
    fn the_version_is_lifted_out_and_lines_keep_their_numbers() {
        assert_eq!(
            split_version("// a\n/* b\n*/ #version 450 // c\nx"),
            ("#version 450 ", "// a\n/* b\n*/ // c\nx".into())
        );
        assert_eq!(split_version("/* #version 450 */ x"), ("#version 460", "/* #version 450 */ x".into()));
    }
}
