# The data dictionary. Each description opens with what the staff call the column.
employees:
  title:
    description: Job title
    examples: [manager, roaster, driver]
  start_year: Start year, when the contract began
  region_id: Region served, or NULL at headquarters
salaries:
  amount: Pay, in pounds a year before tax
  bonus: Bonus, in pounds, or NULL outside the scheme
customers:
  kind:
    description: Business type
    examples: [cafe, hotel, office]
  city:
    description: Town, where we deliver
    examples: [Leeds, York, Brighton, Bristol]
  email: Email address, or NULL if we have none
  credit_limit: Credit limit, in pounds
regions:
  name:
    examples: [North, South, West]
suppliers:
  country:
    description: Origin, where the beans grow
    examples: [Brazil, Colombia, Ethiopia]
products:
  roast:
    description: Roast level
    examples: [light, medium, dark]
  price: Price, in pounds for a bag
  stock: Stock, in bags
  supplier_id: Supplier id, or NULL for a blend
orders:
  quantity: Quantity, in bags
  amount: Revenue, in pounds
  status:
    description: Status, as of last night
    value_notes: open means not yet shipped
    examples: [open, shipped, cancelled]
deliveries:
  employee_id: Driver id, or NULL if a courier took it
  distance: Distance, in miles
  delay: Delay, in minutes after the promised time
reviews:
  rating: Score, from 1 to 5
  comment: Comment, or NULL if none was left
