-- The resources of this one's table, itself included. At most one is captured, and comes first.
select to_json(array(
    select other.name
    from {changes}.resources own
    join {changes}.resources other
        on other.capture -> 'schema' = own.capture -> 'schema' and other.capture -> 'table' = own.capture -> 'table'
    where own.name = $1
    order by other.captured desc, other.name
))::text
