mod cases;
mod causes;
mod controller;
mod ds2;
mod model;
mod policy;
mod properties;
mod rig;
