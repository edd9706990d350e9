//! `cargo protobase migrate`

use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use diesel::PgConnection;
use diesel::connection::{AnsiTransactionManager, TransactionManager};
use protobase::__private::{Descriptor, Lock, Plan, inspect, plan};
use serde::Serialize;

use crate::environment::Environment;
use crate::interact::Consent;
use crate::output;
use crate::project::{Project, Selection, lockfile, migrations};
use crate::turn::Turn;

/// Bring the database up to date with the project's resources
///
/// Applies the pending migrations, writes what the resources still lack as the next Diesel
/// migrations, and applies those too. Commit them with protobase.lock.
#[derive(clap::Args)]
pub struct Migrate {
    /// Only write the migrations
    #[arg(long, conflicts_with = "check")]
    no_apply: bool,
    /// Change nothing, and fail if the migrations or the database are out of date
    #[arg(long)]
    check: bool,
    /// With --check: compare with protobase.lock only, which needs no database
    #[arg(long, requires = "check")]
    offline: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Default, Serialize)]
struct Report {
    differences: Vec<String>,
    written: Vec<String>,
    applied: Vec<String>,
}

struct Run<'a> {
    project: &'a Project,
    resources: Vec<&'a Descriptor>,
    lock: Lock,
    has_conflict: bool,
    json: bool,
    report: Report,
}

impl Migrate {
    pub fn run(self, environment: &Environment) -> Result<ExitCode> {
        let project = Project::find(self.selection, environment)?;
        let connect = || (!self.offline).then(|| environment.connect()).transpose();
        // A wrong URL should not cost a build. The connection is not kept, since the server may
        // close one that is idle through the build, the wait for a turn or a question.
        drop(connect()?);
        if !self.check {
            // `embed_migrations!` does not compile without it.
            std::fs::create_dir_all(&project.migrations)
                .with_context(|| format!("cannot create {}", project.migrations.display()))?;
        }
        let resources = project.resources()?;
        let _turn = (!self.check).then(|| Turn::take(environment)).transpose()?;
        let (lock, has_conflict) = lockfile::read(&project.root)?;
        let mut run = Run {
            project: &project,
            resources: resources.iter().collect(),
            lock,
            has_conflict,
            json: environment.json,
            report: Report::default(),
        };
        if !self.check {
            run.confirm_absences(&self.consent)?;
        }
        match connect()? {
            Some(mut conn) if !self.check => {
                let plan = if self.no_apply {
                    run.rehearse(&mut conn)?
                } else {
                    run.apply_pending(&mut conn)?;
                    run.plan(&mut conn)?
                };
                drop(conn);
                if !plan.abandoned.is_empty() {
                    self.consent.ask(&format!(
                        "stop capturing `{}`, whose earlier name now means another table",
                        plan.abandoned.join("`, `")
                    ))?;
                }
                run.write(plan)?;
                if !self.no_apply {
                    run.apply_pending(&mut environment.connect()?)?;
                }
            }
            mut conn => run.check(conn.as_mut())?,
        }
        let Report { differences, written, .. } = &run.report;
        if environment.json {
            let _ = output::json(&run.report);
        }
        if self.check && !differences.is_empty() {
            bail!("the project or the database is out of date: run `cargo protobase migrate`");
        }
        run.say(match (self.no_apply, written.is_empty()) {
            (true, true) => "Nothing to write.",
            (true, false) => "Nothing was applied.",
            (false, _) => "Up to date.",
        });
        Ok(ExitCode::SUCCESS)
    }
}

impl Run<'_> {
    /// A reader that has gone, as after `| head`, must not stop the migrations halfway.
    fn say(&self, text: &str) {
        if !self.json {
            let _ = output::line(output::plain(text));
        }
    }

    fn differ(&mut self, differences: Vec<String>) {
        differences.iter().for_each(|difference| self.say(&format!("- {difference}")));
        self.report.differences.extend(differences);
    }

    /// A package or a feature that was left out of the build looks just like a deleted model.
    fn confirm_absences(&self, consent: &Consent) -> Result<()> {
        let is_absent = |name: &&String| self.resources.iter().all(|it| it.name != **name);
        let absent = Vec::from_iter(self.lock.resources.keys().filter(is_absent).cloned());
        if absent.is_empty() {
            return Ok(());
        }
        consent.ask(&format!(
            "stop capturing as `{}`, which these packages and features do not have",
            absent.join("`, `")
        ))
    }

    fn wanted(&self) -> Lock {
        Lock::of(&self.project.schemas, &self.resources)
    }

    fn plan(&self, conn: &mut PgConnection) -> Result<Plan> {
        let database = inspect(conn, &self.project.schemas, &self.resources)?;
        Ok(plan(&self.project.schemas, &self.resources, &database, Some(&self.lock))?)
    }

    fn check(&mut self, conn: Option<&mut PgConnection>) -> Result<()> {
        let mut found = Vec::new();
        if self.has_conflict {
            found.push(format!("{} has a merge conflict", lockfile::NAME));
        }
        if let Some(conn) = conn {
            let pending = migrations::pending(conn, &self.project.migrations)?;
            found
                .extend(pending.iter().map(|it| format!("the migration {} is pending", it.name())));
            // Until those have run, the tables are not the ones to compare with.
            if pending.is_empty() {
                found.extend(self.plan(conn)?.differences);
            }
        } else {
            migrations::list(&self.project.migrations)?;
        }
        if found.is_empty() {
            found = self.lock.differences(&self.wanted());
        }
        self.differ(found);
        Ok(())
    }

    fn apply_pending(&mut self, conn: &mut PgConnection) -> Result<()> {
        for migration in migrations::pending(conn, &self.project.migrations)? {
            migrations::apply(conn, &migration)?;
            self.say(&format!("Applied {}", migration.name()));
            self.report.applied.push(migration.name().to_string());
        }
        Ok(())
    }

    /// Plans for the database as the pending migrations would leave it, and rolls them back.
    fn rehearse(&self, conn: &mut PgConnection) -> Result<Plan> {
        const REMEDY: &str = "apply the pending migrations first, or leave out --no-apply";
        let pending = migrations::pending(conn, &self.project.migrations)?;
        for migration in &pending {
            ensure!(
                migration.metadata().run_in_transaction(),
                "{} cannot be tried in a transaction: {REMEDY}",
                migration.name()
            );
        }
        AnsiTransactionManager::begin_transaction_sql(
            conn,
            "begin isolation level read committed",
        )?;
        let tried = pending.iter().try_for_each(|migration| migrations::apply(conn, migration));
        let plan = tried
            .with_context(|| format!("the pending migrations fail in one transaction ({REMEDY})"))
            .and_then(|()| self.plan(conn));
        AnsiTransactionManager::rollback_transaction(conn)?;
        plan
    }

    fn write(&mut self, plan: Plan) -> Result<()> {
        self.differ(plan.differences);
        for migration in &plan.migrations {
            let name = migrations::write(&self.project.migrations, migration)?;
            self.say(&format!("Wrote {name}"));
            self.report.written.push(name);
        }
        let wanted = self.wanted();
        if self.has_conflict || self.lock != wanted {
            lockfile::write(&self.project.root, &wanted)?;
        }
        Ok(())
    }
}
