declare
    earlier oid[] := array(select oid from pg_catalog.pg_class where relnamespace = to_regnamespace('{schema}'));
    granted record;
begin
    if {last_step} >= {number} then
        return;
    end if;

{tables}
{privileges}{record}end
