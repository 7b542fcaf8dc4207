fn main(){pgwitness::main()}
