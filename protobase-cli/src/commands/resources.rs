//! `cargo protobase resources`

use std::process::ExitCode;

use anyhow::{Result, bail};
use protobase::__private::{Descriptor, FieldDescriptor, inspect, remedy, resource_sql};
use serde::Serialize;

use crate::environment::Environment;
use crate::output::{self, cell, plain};
use crate::project::{Project, Selection};

/// List the project's resources, with their fields and events
#[derive(clap::Args)]
pub struct Resources {
    /// Only the resource or model of this name
    name: Option<String>,
    /// Also show the functions and triggers. They depend on the columns' types, so this needs the database
    #[arg(long)]
    sql: bool,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Serialize)]
struct Listed<'a> {
    #[serde(flatten)]
    resource: &'a Descriptor,
    #[serde(skip_serializing_if = "Option::is_none")]
    sql: Option<String>,
}

impl Resources {
    pub fn run(self, environment: &Environment) -> Result<ExitCode> {
        let project = Project::find(self.selection, environment)?;
        let connect = || self.sql.then(|| environment.connect()).transpose();
        // A wrong URL should not cost a build, but the server may close a connection that idles.
        drop(connect()?);
        let all = project.resources()?;
        let is_named =
            |r: &&Descriptor| self.name.as_ref().is_none_or(|n| [&r.name, &r.model].contains(&n));
        let chosen: Vec<_> = all.iter().filter(is_named).collect();
        if let Some(name) = self.name.as_ref().filter(|_| chosen.is_empty()) {
            bail!("no resource is named `{name}`: {}", remedy(name, all.iter().map(|r| &*r.name)));
        }
        let schemas = &project.schemas;
        let database =
            connect()?.map(|mut conn| inspect(&mut conn, schemas, &chosen)).transpose()?;
        let mut listed = Vec::new();
        for resource in chosen {
            let database = database.as_ref().filter(|_| resource.needs_triggers());
            let sql = database.map(|database| resource_sql(schemas, resource, database));
            listed.push(Listed { resource, sql: sql.transpose()? });
        }
        if environment.json {
            output::json(&listed)?;
        } else if listed.is_empty() {
            output::note("No model has #[derive(Resource)].");
        } else {
            listed.iter().try_for_each(show)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn show(Listed { resource, sql }: &Listed<'_>) -> Result<()> {
    let Descriptor { name, model, schema, table, .. } = resource;
    let schema = schema.as_ref().map(|schema| format!("{schema}.")).unwrap_or_default();
    let history = if resource.history { ", with history" } else { "" };
    let name = console::style(plain(name)).bold();
    output::line(format!("{name}{}", plain(format!(": {model} on {schema}{table}{history}"))))?;
    let row = |field: &FieldDescriptor| {
        vec![
            cell(&field.name),
            cell(&field.column),
            cell(kind(field)),
            cell(roles(resource, field)),
        ]
    };
    output::table(&["field", "column", "type", "role"], resource.fields.iter().map(row))?;
    let events: Vec<_> = resource.events.iter().map(|e| format!("{}.{e}", resource.name)).collect();
    let events = if events.is_empty() { "none".into() } else { events.join(", ") };
    output::line(format!("Events: {}\n", plain(events)))?;
    sql.iter().flat_map(|sql| sql.split('\n')).try_for_each(|line| output::line(plain(line)))
}

fn kind(field: &FieldDescriptor) -> String {
    if field.sensitive {
        return String::new();
    }
    let kind = serde_json::json!(field.kind).as_str().unwrap_or_default().replace('_', " ");
    let array = if field.array { " array" } else { "" };
    format!("{kind}{array}{}", if field.nullable { ", optional" } else { "" })
}

fn roles(resource: &Descriptor, field: &FieldDescriptor) -> String {
    let roles = [
        (resource.key.contains(&field.column), "key"),
        (field.sensitive, "sensitive"),
        (resource.soft_delete.as_ref() == Some(&field.column), "soft delete"),
        (resource.tenant.as_ref() == Some(&field.column), "tenant"),
    ];
    roles.iter().filter(|(has, _)| *has).map(|(_, role)| *role).collect::<Vec<_>>().join(", ")
}
