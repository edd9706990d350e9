mod changes;
mod servers;
mod workers;
