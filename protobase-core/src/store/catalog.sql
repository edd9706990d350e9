select to_json(m)::text, m.epoch, (
    select json_build_array(
        coalesce(json_object_agg(name, descriptor), '{}'),
        coalesce(json_object_agg(name, json_build_object('origin', origin, 'captured', captured)), '{}'))::text
    from {changes}.resources), {changes}.incarnation()
from {changes}.protobase_changes m
