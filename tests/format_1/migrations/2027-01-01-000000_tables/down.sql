drop table parcels, labels;
