select format, epoch, (
    select json_build_array(
        coalesce(json_object_agg(name, descriptor), '{}'),
        coalesce(json_object_agg(name, json_build_object('origin', origin, 'captured', captured)), '{}'))::text
    from {changes}.resources)
from {changes}.protobase_changes
