//! Builds the browser app with Vite into `OUT_DIR`, and writes nothing into the source tree.
//!
//! Packages and bundles are kept in the build cache under hashes of their inputs, so that other
//! checkouts, profiles and `cargo clippy` find them made.

use std::{
    env,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Error, Write},
    path::{Path, PathBuf},
    process::{Command, ExitCode},
    time::Duration,
};

use flate2::{Compression, write::DeflateEncoder};

const MANIFESTS: &[&str] = &["package.json", "package-lock.json"];
const SOURCES: &[&str] = &["index.html", "vite.config.ts", "tsconfig.json", "src"];
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

/// Relative paths, in order, with their contents.
type Files = Vec<(PathBuf, Vec<u8>)>;

fn main() -> ExitCode {
    let Err(error) = build() else { return ExitCode::SUCCESS };
    eprintln!(
        "cannot build the web app: {error}\nIt needs Node 20.19 or newer, which scripts/setup installs. \
         To build dsh without the web interface, pass --no-default-features to Cargo, or set DSH_WITHOUT_WEB=1 for the scripts."
    );
    ExitCode::FAILURE
}

fn build() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(Error::other("OUT_DIR is not set"))?);
    let cache = cache().filter(|cache| fs::create_dir_all(cache).is_ok()).unwrap_or(out.clone());
    let (manifests, sources) = (inputs(MANIFESTS)?, inputs(SOURCES)?);
    let project = cache.join(format!("web-{}", digest(&manifests)));
    let bundles = project.join("bundles");
    fs::create_dir_all(&bundles)?;
    let turn = File::open(&project)?;
    turn.lock()?;

    let bundle = bundles.join(digest(&sources));
    if !bundle.exists() {
        let installed = project.join("node_modules/.installed");
        if !installed.exists() {
            write(&project, &manifests)?;
            npm(&cache, &project, &["ci", "--omit=dev", "--ignore-scripts", "--no-audit"])?;
            File::create(installed)?;
        }
        SOURCES.iter().for_each(|name| drop(fs::remove_dir_all(project.join(name))));
        write(&project, &sources)?;
        npm(&cache, &project, &["run", "build", "--", "--outDir", "draft", "--emptyOutDir"])?;
        drop_old(&bundles)?;
        fs::rename(project.join("draft"), &bundle)?;
    }
    let mut built = Files::new();
    read(&bundle, Path::new(""), &mut built)?;
    for (_, content) in &mut built {
        let mut deflated = DeflateEncoder::new(Vec::new(), Compression::default());
        deflated.write_all(content)?;
        *content = deflated.finish()?;
    }
    fs::remove_dir_all(out.join("app")).ok();
    write(&out.join("app"), &built)
}

/// It has to find the same folder as `scripts/lib.sh` does.
fn cache() -> Option<PathBuf> {
    let given = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = given("XDG_CACHE_HOME").or_else(|| Some(given("HOME")?.join(".cache")));
    given("DSH_BUILD_CACHE").or_else(|| Some(caches?.join("dsh-build")))
}

fn inputs(names: &[&str]) -> io::Result<Files> {
    let (app, mut files) = (Path::new("app"), Files::new());
    for name in names {
        println!("cargo::rerun-if-changed=app/{name}");
        read(app, Path::new(name), &mut files)?;
    }
    files.sort();
    Ok(files)
}

fn read(root: &Path, path: &Path, files: &mut Files) -> io::Result<()> {
    if !root.join(path).is_dir() {
        files.push((path.into(), fs::read(root.join(path))?));
        return Ok(());
    }
    fs::read_dir(root.join(path))?
        .try_for_each(|entry| read(root, &path.join(entry?.file_name()), files))
}

fn write(root: &Path, files: &Files) -> io::Result<()> {
    files.iter().try_for_each(|(path, content)| {
        let path = root.join(path);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        fs::write(path, content)
    })
}

fn digest(files: &Files) -> String {
    let mut hasher = DefaultHasher::new();
    files.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// The Node that `scripts/setup` fetched, if it had to, goes ahead of the system's.
fn npm(cache: &Path, project: &Path, args: &[&str]) -> io::Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let path = [cache.join("node/bin")].into_iter().chain(env::split_paths(&path));
    let mut npm = Command::new("npm");
    npm.args(args).current_dir(project).env("PATH", env::join_paths(path).map_err(Error::other)?);
    match npm.stdout(io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Error::other(format!("npm {} ended with {status}", args.join(" ")))),
        Err(error) => Err(Error::other(format!("npm cannot be run: {error}"))),
    }
}

fn drop_old(bundles: &Path) -> io::Result<()> {
    for bundle in fs::read_dir(bundles)?.flatten() {
        if bundle.metadata()?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR) {
            fs::remove_dir_all(bundle.path())?;
        }
    }
    Ok(())
}
